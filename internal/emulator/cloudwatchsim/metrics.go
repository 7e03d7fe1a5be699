package cloudwatchsim

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/sqsward/sqsward/internal/emulator/wire"
)

// Summary is a set of samples.
type Summary struct{ Count, Sum, Min, Max float64 }

func sample(value, times float64) Summary { return Summary{times, value * times, value, value} }

func (s *Summary) merge(other Summary) {
	if s.Count == 0 {
		*s = other
		return
	}
	*s = Summary{s.Count + other.Count, s.Sum + other.Sum, min(s.Min, other.Min), max(s.Max, other.Max)}
}

var statistics = map[string]func(Summary) float64{
	"SampleCount": func(s Summary) float64 { return s.Count },
	"Sum":         func(s Summary) float64 { return s.Sum },
	"Minimum":     func(s Summary) float64 { return s.Min },
	"Maximum":     func(s Summary) float64 { return s.Max },
	"Average":     func(s Summary) float64 { return s.Sum / s.Count },
}

// Datum is one entry of a PutMetricData call.
type Datum struct {
	Namespace  string
	Name       string
	Dimensions map[string]string
	Unit       string
	Time       time.Time
	Summary
}

// Data lists what PutMetricData has accepted, oldest first.
func (s *Service) Data() []Datum {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.data)
}

func dimensionMap(dimensions []types.Dimension) map[string]string {
	out := map[string]string{}
	for _, d := range dimensions {
		out[aws.ToString(d.Name)] = aws.ToString(d.Value)
	}
	return out
}

func (s *Service) putMetricData(_ string, in *cloudwatch.PutMetricDataInput) (object, *wire.Error) {
	switch {
	case len(in.EntityMetricData) > 0:
		return nil, wire.Unsupported("EntityMetricData")
	case length(in.Namespace) < 1 || length(in.Namespace) > 255 || strings.HasPrefix(*in.Namespace, "AWS/"):
		return nil, invalid("Namespace must have 1 to 255 characters, and not start with AWS/.")
	case len(in.MetricData) < 1 || len(in.MetricData) > 1000:
		return nil, invalid("The collection MetricData must have 1 to 1000 members.")
	}
	data := make([]Datum, len(in.MetricData))
	for i, d := range in.MetricData {
		var err *wire.Error
		if data[i], err = newDatum(*in.Namespace, d, s.clock.Now()); err != nil {
			return nil, err
		}
	}
	for _, d := range data {
		s.data = appendBounded(s.data, d)
	}
	return nil, nil
}

func newDatum(namespace string, in types.MetricDatum, now time.Time) (Datum, *wire.Error) {
	d := Datum{
		Namespace: namespace, Name: aws.ToString(in.MetricName), Dimensions: dimensionMap(in.Dimensions),
		Unit: string(cmp.Or(in.Unit, types.StandardUnitNone)), Time: *cmp.Or(in.Timestamp, &now),
	}
	switch set := in.StatisticValues; {
	case in.Value != nil && set == nil && len(in.Values) == 0:
		d.Summary = sample(*in.Value, 1)
	case in.Value == nil && set != nil && len(in.Values) == 0:
		d.Summary = Summary{aws.ToFloat64(set.SampleCount), aws.ToFloat64(set.Sum), aws.ToFloat64(set.Minimum), aws.ToFloat64(set.Maximum)}
	case in.Value != nil || set != nil || len(in.Values) == 0:
		return d, invalid("A datum needs exactly one of Value, Values and StatisticValues.")
	case len(in.Values) > 150 || (len(in.Counts) > 0 && len(in.Counts) != len(in.Values)):
		return d, invalid("Values can have at most 150 members, and Counts must have as many.")
	}
	for i, value := range in.Values {
		times := 1.0
		if len(in.Counts) > 0 {
			times = in.Counts[i]
		}
		d.merge(sample(value, times))
	}
	switch {
	case length(in.MetricName) < 1 || length(in.MetricName) > 255:
		return d, invalid("MetricName must have 1 to 255 characters.")
	case !slices.Contains(in.Unit.Values(), types.StandardUnit(d.Unit)):
		return d, invalid("The unit %s is not valid.", d.Unit)
	case !finite(d.Count + d.Sum + d.Min + d.Max):
		return d, invalid("The values of %s must be finite.", d.Name)
	case d.Time.Before(now.AddDate(0, 0, -14)) || d.Time.After(now.Add(2*time.Hour)):
		return d, invalid("Timestamp must be within the past two weeks and no more than two hours ahead.")
	}
	return d, checkDimensions(in.Dimensions)
}

// window is a run of equal periods.
type window struct {
	start time.Time
	step  time.Duration
	size  int
}

func (w window) at(i int) time.Time { return w.start.Add(time.Duration(i) * w.step) }

// summarise finds nothing if the unit is given and wrong, as on AWS.
func (s *Service) summarise(metric *types.Metric, unit types.StandardUnit, w window) []Summary {
	out, end := make([]Summary, w.size), w.at(w.size)
	add := func(at time.Time, itsUnit types.StandardUnit, samples Summary) {
		if (unit == "" || unit == itsUnit) && !at.Before(w.start) && at.Before(end) {
			out[at.Sub(w.start)/w.step].merge(samples)
		}
	}
	name, dimensions := *metric.MetricName, dimensionMap(metric.Dimensions)
	if *metric.Namespace == "AWS/SQS" && len(dimensions) == 1 {
		itsUnit := types.StandardUnitCount
		if name == "ApproximateAgeOfOldestMessage" {
			itsUnit = types.StandardUnitSeconds
		}
		s.sqs.Metric(dimensions["QueueName"], name, w.start, end, func(at time.Time, value float64) { add(at, itsUnit, sample(value, 1)) })
		return out
	}
	for _, d := range s.data {
		if d.Name == name && d.Namespace == *metric.Namespace && maps.Equal(d.Dimensions, dimensions) {
			add(d.Time, types.StandardUnit(d.Unit), d.Summary)
		}
	}
	return out
}

func (s *Service) compute(p *plan, id string, w window) series {
	fetch := func(m *types.MetricStat) series {
		values := slices.Repeat(series{math.NaN()}, w.size)
		for i, samples := range s.summarise(m.Metric, m.Unit, w) {
			if samples.Count > 0 {
				values[i] = statistics[*m.Stat](samples)
			}
		}
		return values
	}
	result, _ := p.evaluator(w.size, fetch).lookup(id) // newPlan met any error
	return result.series
}
