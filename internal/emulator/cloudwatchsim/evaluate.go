package cloudwatchsim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
)

// extraPeriods is how much further back than its evaluation periods an alarm
// looks for real points.
const extraPeriods = 2

var comparisons = map[types.ComparisonOperator]struct {
	words string
	holds func(value, threshold float64) bool
}{
	types.ComparisonOperatorGreaterThanThreshold:          {"greater than", func(v, t float64) bool { return v > t }},
	types.ComparisonOperatorGreaterThanOrEqualToThreshold: {"greater than or equal to", func(v, t float64) bool { return v >= t }},
	types.ComparisonOperatorLessThanThreshold:             {"less than", func(v, t float64) bool { return v < t }},
	types.ComparisonOperatorLessThanOrEqualToThreshold:    {"less than or equal to", func(v, t float64) bool { return v <= t }},
}

// schedule evaluates the alarms at the end of the current minute, if there are any.
func (s *Service) schedule() {
	if s.timer != nil || s.closed || len(s.alarms) == 0 {
		return
	}
	s.timer = time.AfterFunc(s.opts.AlarmPeriod-s.clock.SinceEpoch()%s.opts.AlarmPeriod, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.closed {
			return
		}
		end := time.Unix(0, int64(s.clock.SinceEpoch().Truncate(s.opts.AlarmPeriod))).UTC()
		for _, name := range slices.Sorted(maps.Keys(s.alarms)) {
			s.evaluate(s.alarms[name], end)
		}
		s.timer = nil
		s.schedule()
	})
}

func (s *Service) evaluate(a *alarm, end time.Time) {
	periods := int(*a.EvaluationPeriods)
	if periods*int(a.plan.period) > day { // such an alarm is evaluated hourly, up to the last full hour
		lastHour := time.Unix(0, int64(time.Duration(end.UnixNano()).Truncate(s.span(hour)))).UTC()
		if lastHour.Equal(a.evaluatedTo) {
			return
		}
		end, a.evaluatedTo = lastHour, lastHour
	}
	needed := int(*cmp.Or(a.DatapointsToAlarm, a.EvaluationPeriods))
	w := window{step: s.span(a.plan.period), size: periods + extraPeriods}
	w.start = end.Add(-time.Duration(w.size) * w.step)
	values := s.compute(a.plan, *a.plan.returned[0].Id, w)

	comparison := comparisons[a.ComparisonOperator]
	var points []string
	var breaching, reach int // reach is how many periods back the oldest point lies
	for i := len(values) - 1; i >= 0 && len(points) < periods; i-- {
		if !finite(values[i]) {
			continue
		}
		points = append(points, fmt.Sprintf("%s (%s)", decimal(values[i]), w.at(i).Format("02/01/06 15:04:05")))
		reach = len(values) - i
		if comparison.holds(values[i], *a.Threshold) {
			breaching++
		}
	}
	treatment := cmp.Or(aws.ToString(a.TreatMissingData), "missing")
	state := judge(treatment, periods, needed, len(points), breaching, reach)
	if state == "" {
		return
	}
	reason := fmt.Sprintf("Threshold Crossed: %d out of the last %d datapoints [%s] were %s the threshold (%s).",
		breaching, periods, strings.Join(points, ", "), comparison.words, decimal(*a.Threshold))
	switch {
	case state == types.StateValueInsufficientData:
		reason = fmt.Sprintf("Insufficient Data: %d datapoints were unknown.", periods)
	case len(points) == 0:
		reason = fmt.Sprintf("Threshold Crossed: no datapoints were received for %d periods and missing datapoints were treated as [%s].", periods, treatment)
	}
	s.transition(a, state, reason)
}

// judge applies the documented rules for M of N and missing data. An empty
// state means that the alarm stays as it is.
func judge(treatment string, periods, needed, present, breaching, reach int) types.StateValue {
	if treatment == "breaching" {
		breaching += periods - present
	}
	switch {
	case breaching >= needed:
		return types.StateValueAlarm
	case treatment == "breaching" || treatment == "notBreaching" || breaching < present:
		return types.StateValueOk
	case treatment == "ignore":
		return ""
	case present == 0:
		return types.StateValueInsufficientData
	case reach >= needed: // nothing but breaches and gaps, for long enough
		return types.StateValueAlarm
	default:
		return ""
	}
}

func decimal(v float64) string {
	text := strconv.FormatFloat(v, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}
