package redrive

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sqsward/sqsward/internal/aws/awserr"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// Plan is what a redrive would do, and what to know before it does.
type Plan struct {
	DLQ          string   `json:"dlq"`
	Depth        int      `json:"depth"`
	Destinations []string `json:"destinations"` // several if each message goes to its own source
	Backlog      int      `json:"backlog"`      // waiting at the destinations
	InFlight     int      `json:"in_flight"`    // at the destinations: the sign of a consumer
	Rate         int      `json:"rate"`
	MaxRate      int      `json:"max_rate,omitempty"`
	Canary       int      `json:"canary,omitempty"`
	// TimeNeeded is how long the moving takes if the guard never pauses it.
	TimeNeeded time.Duration `json:"-"`
	Warnings   []Warning     `json:"warnings"`
	// Workers is how many live workers of the destinations are in Config.Store.
	// It is zero if any destination has none.
	Workers int `json:"workers,omitempty"`
}

// Warning is a risk that does not stop a redrive.
type Warning struct {
	// Check is one of shared_dlq, unknown_source, fifo, kms, vpc_policy,
	// consumer, backlog, held, blind, delay, duplicates and paused.
	Check string `json:"check"`
	Text  string `json:"text"`
}

// route is where messages go.
type route struct {
	dlq          queueinfo.Info
	destinations []queueinfo.Info
	named        bool // the task is told its one destination
	readAt       time.Time
	// dropsLikely means that a dead letter has a deduplication id that its destination still remembers.
	dropsLikely bool
}

func (r route) destinationARN() string {
	if !r.named {
		return ""
	}
	return r.destinations[0].ARN()
}

// circular reports whether failures at the destination come back to the dead-letter queue.
func (r route) circular() bool {
	return !slices.ContainsFunc(r.destinations, func(queue queueinfo.Info) bool {
		return queue.Redrive == nil || queue.Redrive.DLQ.ARN() != r.dlq.ARN()
	})
}

// delays are for how long the destinations keep a message from their consumers.
func (r route) delays() (shortest, longest time.Duration) {
	shortest = r.destinations[0].Delay
	for _, queue := range r.destinations {
		shortest, longest = min(shortest, queue.Delay), max(longest, queue.Delay)
	}
	return shortest, longest
}

func (r route) names() []string {
	names := make([]string, len(r.destinations))
	for i, queue := range r.destinations {
		names[i] = queue.Name
	}
	return names
}

// Check reads the queues, looks at up to ten dead letters, and moves nothing.
// If it finds a reason not to start, the error wraps ErrInvalid or
// ErrTaskRunning and the plan is still filled in.
func (r *Redrive) Check(ctx context.Context) (Plan, error) {
	r.route = nil
	route, sources, err := r.findRoute(ctx, r.cfg.DestinationURL)
	if err != nil {
		return Plan{}, err
	}
	tasks, err := listTasks(ctx, r.client, route.dlq.ARN())
	if err != nil {
		return Plan{}, err
	}
	depth, destination := route.dlq.Depth.Total(), sumDepths(route.destinations)
	plan := Plan{
		DLQ: route.dlq.Name, Depth: depth, Destinations: route.names(),
		Backlog: destination.Visible, InFlight: destination.InFlight,
		Rate: r.cfg.Rate, MaxRate: r.cfg.MaxRate, Canary: min(r.cfg.Canary, depth),
		TimeNeeded: r.timeNeeded(depth - min(r.cfg.Canary, depth)),
		Warnings:   []Warning{},
	}
	if len(tasks) > 0 && tasks[0].Active() {
		return plan, errBusy(route.dlq, tasks[0])
	}
	if err := r.refuseIfClaimed(ctx, route.dlq); err != nil {
		return plan, err
	}
	if err := r.refusal(route); err != nil {
		return plan, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	found, err := r.inspect(ctx, &route)
	if err != nil {
		return Plan{}, err
	}
	plan.Destinations = route.names()
	if depth > 0 {
		fleets := r.readFleets(ctx, route)
		plan.Workers = fleets.workers()
		plan.Warnings = append(r.warnings(route, sources, fleets), append(found, fleets.pauses()...)...)
	}
	r.route = &route
	return plan, nil
}

// findRoute also returns the URLs of the queues that use the dead-letter queue.
func (r *Redrive) findRoute(ctx context.Context, destinationURL string) (route, []string, error) {
	dlq, err := r.read(ctx, r.cfg.DLQURL)
	if err != nil {
		return route{}, nil, err
	}
	listing, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	sources, err := queueinfo.Sources(listing, r.client, dlq.URL)
	urls := sources
	switch {
	case destinationURL != "" && (awserr.IsAccessDenied(err) || len(sources) > 0):
		urls = []string{destinationURL}
	case err != nil:
		return route{}, nil, err
	case len(sources) == 0:
		return route{}, nil, errNotADLQ(dlq)
	}
	destinations, err := r.readAll(ctx, urls)
	// Naming the only source also moves the dead letters that do not record one.
	return route{dlq: dlq, destinations: destinations, named: len(urls) == 1, readAt: time.Now()}, sources, err
}

func (r *Redrive) urlOf(ctx context.Context, arn string) (string, error) {
	address, err := queueinfo.ParseARN(arn)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return queueinfo.URL(ctx, r.client, address)
}

func errNotADLQ(queue queueinfo.Info) error {
	return fmt.Errorf("%w: no queue names %s as its dead-letter queue, and SQS can redrive only from such a queue; use sqsward dlq replay with a destination queue instead", ErrInvalid, queue.Name)
}

func (r *Redrive) readAll(ctx context.Context, urls []string) ([]queueinfo.Info, error) {
	queues := make([]queueinfo.Info, len(urls))
	var calls errgroup.Group
	calls.SetLimit(8)
	for i, url := range urls {
		calls.Go(func() (err error) {
			queues[i], err = r.read(ctx, url)
			return err
		})
	}
	return queues, calls.Wait()
}

func (r *Redrive) timeNeeded(messages int) time.Duration {
	const stage = 5 // seconds, if the counts are fresh
	var needed time.Duration
	rate := r.cfg.Rate
	for ; rate < r.cfg.MaxRate && messages > stage*rate; rate = min(2*rate, r.cfg.MaxRate) {
		messages -= stage * rate
		needed += stage*time.Second + pollInterval
	}
	return needed + timeToMove(messages, rate)
}

func timeToMove(messages, rate int) time.Duration {
	return time.Duration((max(0, messages)+rate-1)/rate) * time.Second
}

func (r *Redrive) refusal(route route) error {
	dlq, to := route.dlq, route.destinations[0]
	depth, seconds := dlq.Depth.Total(), int(longestTask.Seconds())
	switch least := (depth + seconds - 1) / seconds; {
	case to.ARN() == dlq.ARN():
		return fmt.Errorf("%s is both the dead-letter queue and the destination; name another destination", dlq.Name)
	case to.FIFO() != dlq.FIFO():
		return fmt.Errorf("only one of %s and %s is a FIFO queue, and SQS can move messages only between queues of the same type", dlq.Name, to.Name)
	case r.cfg.Canary > 0 && dlq.Redrive != nil:
		return fmt.Errorf("%s has its own redrive policy, so reading a canary from it could move its messages on to %s; redrive without a canary", dlq.Name, dlq.Redrive.DLQ.Name)
	case least > RateLimit:
		return fmt.Errorf("%d messages are more than one task can move in its 36 hours; use sqsward dlq replay", depth)
	case least > max(r.cfg.Rate, r.cfg.MaxRate):
		return fmt.Errorf("%d messages at %d a second would take longer than the 36 hours that SQS allows a task; use a rate of %d or more",
			depth, max(r.cfg.Rate, r.cfg.MaxRate), least)
	}
	return nil
}

func (r *Redrive) warnings(route route, sources []string, fleets fleets) []Warning {
	warnings := []Warning{}
	warn := func(check, format string, args ...any) {
		warnings = append(warnings, Warning{check, fmt.Sprintf(format, args...)})
	}
	dlq, to, waiting := route.dlq, strings.Join(route.names(), ", "), sumDepths(route.destinations)
	if len(sources) > 1 {
		names := make([]string, len(sources))
		for i, url := range sources {
			names[i] = path.Base(url)
		}
		fate := "each to its own queue"
		if route.named {
			fate = "all to " + to
		}
		warn("shared_dlq", "%s is shared by %s, and a redrive moves the dead letters of all of them, %s; to move only some, use sqsward dlq replay", dlq.Name, strings.Join(names, ", "), fate)
	}
	if dlq.FIFO() {
		warn("fifo", "redriven messages go behind the newer messages of their FIFO group, so the original order is not kept")
	}
	queues := append([]queueinfo.Info{dlq}, route.destinations...)
	if keys := kmsKeys(queues); len(keys) > 0 {
		warn("kms", "the move task uses your permissions, so you need kms:Decrypt on %s, and kms:GenerateDataKey on the destination's key", strings.Join(keys, " and "))
	}
	for _, queue := range queues {
		if policy := strings.ToLower(queue.Attributes["Policy"]); strings.Contains(policy, "aws:sourcevpc") && !strings.Contains(policy, "aws:calledvia") {
			warn("vpc_policy", "the access policy of %s has a VPC condition, and SQS moves messages from outside your VPC, "+
				"so the redrive may be denied; exempt aws:CalledViaLast = sqs.amazonaws.com", queue.Name)
		}
	}
	if dlq.Depth.InFlight > 0 {
		warn("held", "something else is reading %s, and the redrive has to wait for the messages that it has in flight (%d)", dlq.Name, dlq.Depth.InFlight)
	}
	if !route.circular() {
		warn("blind", "failures in %s do not go to %s, so the guard cannot see them come back", to, dlq.Name)
	}
	for _, queue := range route.destinations {
		if queue.Delay > 0 {
			warn("delay", "messages wait %s in %s before they can be received, so the guard sees failures that much later; use a canary to limit how many can fail",
				termtext.Duration(queue.Delay), queue.Name)
		}
	}
	for _, f := range fleets {
		switch depth := f.queue.Depth; {
		case f.live > 0 && f.failing == f.live:
			warn("consumer", "the handler of every worker of %s is failing, so the messages may wait or fail again", f.queue.Name)
		case f.live == 0 && depth.Visible > 0 && depth.InFlight == 0:
			warn("consumer", "nothing seems to consume %s: %d waiting and none in flight", f.queue.Name, depth.Visible)
		}
	}
	if waiting.Visible > r.cfg.MaxBacklog {
		warn("backlog", "%d messages are already waiting in %s, above the backlog limit of %d, so the redrive will start paused", waiting.Visible, to, r.cfg.MaxBacklog)
	}
	return warnings
}

func kmsKeys(queues []queueinfo.Info) []string {
	var keys []string
	for _, queue := range queues {
		if queue.KMSKey != "" && !slices.Contains(keys, queue.KMSKey) {
			keys = append(keys, queue.KMSKey)
		}
	}
	return keys
}

func sumDepths(queues []queueinfo.Info) (sum queueinfo.Depth) {
	for _, queue := range queues {
		sum.Visible += queue.Depth.Visible
		sum.InFlight += queue.Depth.InFlight
		sum.Delayed += queue.Depth.Delayed
	}
	return sum
}
