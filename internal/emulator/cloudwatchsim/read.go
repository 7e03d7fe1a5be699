package cloudwatchsim

import (
	"cmp"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/sqsward/sqsward/internal/emulator/wire"
)

// windowOf covers a requested time range, from the start of its first minute.
func (s *Service) windowOf(from, to *time.Time, period int32, maxPoints int) (window, *wire.Error) {
	if from == nil || to == nil || !from.Before(*to) {
		return window{}, invalid("The parameter StartTime must be less than parameter EndTime.")
	}
	w := window{start: time.Unix(0, int64(time.Duration(from.UnixNano()).Truncate(s.opts.AlarmPeriod))), step: s.span(period)}
	w.size = int((to.Sub(w.start)-1)/w.step) + 1
	if w.size < 1 || w.size > maxPoints {
		return window{}, &wire.Error{
			Code: "InvalidParameterCombination", Type: "InvalidParameterCombinationException",
			Message: "Too many datapoints were requested. Raise Period or shorten the time range.",
		}
	}
	return w, nil
}

func (s *Service) getMetricData(_ string, in *cloudwatch.GetMetricDataInput) (object, *wire.Error) {
	p, err := newPlan(in.MetricDataQueries)
	if err != nil {
		return nil, err
	}
	w, err := s.windowOf(in.StartTime, in.EndTime, p.period, 100_800)
	if err != nil {
		return nil, err
	}
	var results []types.MetricDataResult
	for _, q := range p.returned {
		result := types.MetricDataResult{Id: q.Id, Label: cmp.Or(q.Label, q.Id), StatusCode: types.StatusCodeComplete}
		for i, value := range s.compute(p, *q.Id, w) {
			if finite(value) {
				result.Timestamps, result.Values = append(result.Timestamps, w.at(i)), append(result.Values, value)
			}
		}
		if in.ScanBy != types.ScanByTimestampAscending {
			slices.Reverse(result.Timestamps)
			slices.Reverse(result.Values)
		}
		results = append(results, result)
	}
	return object{"MetricDataResults": results}, nil
}

// getMetricStatistics answers newest first. AWS promises no order.
func (s *Service) getMetricStatistics(_ string, in *cloudwatch.GetMetricStatisticsInput) (object, *wire.Error) {
	if len(in.Statistics) == 0 {
		return nil, wire.Unsupported("GetMetricStatistics without Statistics")
	}
	metric := &types.Metric{Namespace: in.Namespace, MetricName: in.MetricName, Dimensions: in.Dimensions}
	for _, name := range in.Statistics {
		if err := checkMetricStat(&types.MetricStat{Metric: metric, Period: in.Period, Stat: aws.String(string(name))}); err != nil {
			return nil, err
		}
	}
	w, err := s.windowOf(in.StartTime, in.EndTime, *in.Period, 1440)
	if err != nil {
		return nil, err
	}
	points := []object{}
	for i, samples := range slices.Backward(s.summarise(metric, in.Unit, w)) {
		if samples.Count == 0 {
			continue
		}
		point := object{"Timestamp": w.at(i)}
		for _, name := range in.Statistics {
			point[string(name)] = statistics[string(name)](samples)
		}
		points = append(points, point)
	}
	return object{"Label": in.MetricName, "Datapoints": points}, nil
}
