package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/configspec/defaults"
	"github.com/sqsward/sqsward/internal/text/human"
)

// Limit is a rate or a concurrency that a fleet shares.
type Limit struct {
	Name          string `key:"name" help:"Every worker and queue that gives this name and uses the same store shares the limit."`
	Rate          Rate   `key:"rate" help:"How many jobs, or how much cost, may start in a time, such as 500/m, 20/s or 10000/d."`
	Cost          string `key:"cost" help:"jq expression for what a message takes of the rate, such as .estimated_tokens. By default each takes 1."`
	CostAttribute string `key:"cost_attribute" help:"Message attribute that holds the cost."`
	Concurrency   int    `key:"concurrency" min:"1" max:"100000" help:"How many jobs may run at once."`
	Per           string `key:"per" enum:"partition" help:"Give each partition a limit of this size to itself."`
}

// Rate is an amount in a time, written as 500/m, 20/s or 100/10s.
type Rate struct {
	Amount float64
	Period time.Duration
}

var ratePattern = regexp.MustCompile(`^(.*?)(?:/|[\s\p{Zs}]per[\s\p{Zs}])(.*)$`)

// UnmarshalText reads a rate.
func (r *Rate) UnmarshalText(text []byte) error {
	match := ratePattern.FindStringSubmatch(strings.TrimSpace(string(text)))
	if match == nil {
		return errors.New("write an amount and a time, such as 500/m or 20/s")
	}
	amount, err := human.ParseNumber(match[1])
	if err != nil || amount < 0.001 || amount > 1e12 {
		return errors.New("the amount must be a positive number in digits with no commas, such as the 200000 of 200000/m")
	}
	unit := strings.TrimSpace(match[2])
	if strings.IndexAny(unit, "0123456789.") != 0 {
		unit = "1" + unit
	}
	period, err := human.ParseDuration(unit)
	switch {
	case unit == "1M":
		return errors.New("a capital M could be minutes or months; write m for minutes")
	case err != nil || period < time.Second || period > 24*time.Hour:
		return errors.New("the time must be from a second to a day, such as s, m, h, d or 10s")
	}
	*r = Rate{Amount: amount, Period: period}
	return nil
}

// MarshalText writes a rate as UnmarshalText reads it.
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

func (r Rate) String() string {
	period := human.FormatDuration(r.Period)
	if len(period) == 2 {
		period = strings.TrimPrefix(period, "1")
	}
	return strconv.FormatFloat(r.Amount, 'f', -1, 64) + "/" + period
}

// perSecond rewrites a rate as a number for each second, which it may be already.
func perSecond(text string) (string, error) {
	if _, err := human.ParseNumber(text); err == nil {
		return text, nil
	}
	var r Rate
	if err := r.UnmarshalText([]byte(text)); err != nil {
		return "", fmt.Errorf("is not valid: %w", err)
	}
	return strconv.FormatFloat(r.Amount/r.Period.Seconds(), 'g', -1, 64), nil
}

func (l *Limit) validate(check checker) {
	check.failIf(l.Name == "", "name", "is missing: workers share a limit by its name")
	check.failIf(l.Name != "" && !defaults.LimitName.MatchString(l.Name), "name", "must be 1 to 100 letters, digits, dots, colons, hyphens or underscores, such as openai-tokens")
	check.failIf(l.Rate == Rate{} && l.Concurrency == 0, "", "needs a rate, such as 500/m, or a concurrency")
	check.failIf(l.Rate != Rate{} && l.Concurrency != 0, "", "has both rate and concurrency: make two limits of it, each with its own name")
	check.failIf(l.Cost != "" && l.CostAttribute != "", "", "has both cost and cost_attribute: keep one")
	check.failIf(l.Rate == Rate{} && l.Concurrency != 0 && l.Cost+l.CostAttribute != "", "", "has a cost, but a concurrency counts jobs: remove the cost, or give a rate")
}

func (w *Worker) checkLimits(check checker) {
	for i, l := range w.Limits {
		key := fmt.Sprintf("limits[%d]", i)
		repeated := slices.ContainsFunc(w.Limits[:i], func(earlier Limit) bool { return earlier.Name == l.Name })
		check.failIf(l.Name != "" && repeated, key+".name", "%s is listed twice", l.Name)
		check.failIf(l.Cost != "" && len(w.Body.S3Pointers.Buckets) > 0, key+".cost",
			"is needed before a body is fetched from S3: send the cost in an attribute, and name that in cost_attribute")
	}
}

// checkSharedLimits refuses a name that means one thing on one queue and another on the next.
func checkSharedLimits(check checker, queues []Queue) {
	first := map[string]Limit{}
	for i, entry := range queues {
		for j, l := range entry.Limits {
			l.Cost, l.CostAttribute = "", "" // each queue has its own kind of message
			first[l.Name] = cmp.Or(first[l.Name], l)
			check.failIf(first[l.Name] != l, fmt.Sprintf("queues[%d].limits[%d]", i, j),
				"%s has another rate, concurrency or per on an earlier queue: make them the same, or use two names", l.Name)
		}
	}
}
