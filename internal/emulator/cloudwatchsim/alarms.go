package cloudwatchsim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/sqsward/sqsward/internal/emulator/wire"
)

const maxPage = 100

type alarm struct {
	types.MetricAlarm
	region string
	tags   map[string]string
	plan   *plan

	evaluatedTo time.Time // of an alarm that is evaluated hourly
}

func (s *Service) putAlarm(region string, in *cloudwatch.PutMetricAlarmInput) (object, *wire.Error) {
	plan, err := checkAlarm(in)
	if err != nil {
		return nil, err
	}
	now, name := s.clock.Now(), *in.AlarmName
	a, change := s.alarms[name], "updated"
	if a == nil {
		a, change = &alarm{region: region, tags: map[string]string{}}, "created"
		a.StateValue, a.StateReason = types.StateValueInsufficientData, aws.String("Unchecked: Initial alarm creation")
		a.StateUpdatedTimestamp = &now
		if err := addTags(a.tags, in.Tags); err != nil {
			return nil, err
		}
	}
	a.plan, a.evaluatedTo = plan, time.Time{}
	a.MetricAlarm = types.MetricAlarm{
		AlarmName:                          in.AlarmName,
		AlarmArn:                           aws.String(wire.ARN("cloudwatch", a.region, "alarm:"+name)),
		AlarmDescription:                   in.AlarmDescription,
		AlarmConfigurationUpdatedTimestamp: &now,
		ActionsEnabled:                     cmp.Or(in.ActionsEnabled, aws.Bool(true)),
		AlarmActions:                       append([]string{}, in.AlarmActions...),
		OKActions:                          append([]string{}, in.OKActions...),
		InsufficientDataActions:            append([]string{}, in.InsufficientDataActions...),
		Namespace:                          in.Namespace,
		MetricName:                         in.MetricName,
		Dimensions:                         append([]types.Dimension{}, in.Dimensions...),
		Statistic:                          in.Statistic,
		Period:                             in.Period,
		Unit:                               in.Unit,
		Metrics:                            in.Metrics,
		ComparisonOperator:                 in.ComparisonOperator,
		Threshold:                          in.Threshold,
		EvaluationPeriods:                  in.EvaluationPeriods,
		DatapointsToAlarm:                  in.DatapointsToAlarm,
		TreatMissingData:                   in.TreatMissingData,
		StateValue:                         a.StateValue,
		StateReason:                        a.StateReason,
		StateUpdatedTimestamp:              a.StateUpdatedTimestamp,
		StateTransitionedTimestamp:         a.StateUpdatedTimestamp,
	}
	s.alarms[name] = a
	s.recordChange(name, change)
	s.schedule()
	return nil, nil
}

func (s *Service) findAlarms(match func(*alarm) bool) []types.MetricAlarm {
	found := []types.MetricAlarm{}
	for _, name := range slices.Sorted(maps.Keys(s.alarms)) {
		if a := s.alarms[name]; match(a) {
			found = append(found, a.MetricAlarm)
		}
	}
	return found
}

func (s *Service) describeAlarms(_ string, in *cloudwatch.DescribeAlarmsInput) (object, *wire.Error) {
	switch {
	case len(in.AlarmNames) > maxPage:
		return nil, validation("At most 100 alarm names can be given.")
	case len(in.AlarmNames) > 0 && in.AlarmNamePrefix != nil:
		return nil, validation("AlarmNames and AlarmNamePrefix cannot be used together.")
	case in.ChildrenOfAlarmName != nil || in.ParentsOfAlarmName != nil:
		return nil, wire.Unsupported("composite alarms")
	}
	hasPrefix := func(action string) bool { return strings.HasPrefix(action, *in.ActionPrefix) }
	out, err := page("MetricAlarms", in.MaxRecords, in.NextToken, s.findAlarms(func(a *alarm) bool {
		return (len(in.AlarmNames) == 0 || slices.Contains(in.AlarmNames, *a.AlarmName)) &&
			strings.HasPrefix(*a.AlarmName, aws.ToString(in.AlarmNamePrefix)) &&
			(in.StateValue == "" || in.StateValue == a.StateValue) &&
			(len(in.AlarmTypes) == 0 || slices.Contains(in.AlarmTypes, types.AlarmTypeMetricAlarm)) &&
			(in.ActionPrefix == nil || slices.ContainsFunc(slices.Concat(a.AlarmActions, a.OKActions, a.InsufficientDataActions), hasPrefix))
	}))
	if err == nil {
		out["CompositeAlarms"] = []types.CompositeAlarm{}
	}
	return out, err
}

func page[T any](field string, maxRecords *int32, token *string, items []T) (object, *wire.Error) {
	limit := int(*cmp.Or(maxRecords, aws.Int32(50)))
	if limit < 1 || limit > maxPage {
		return nil, validation("MaxRecords must be between 1 and 100.")
	}
	start, err := strconv.Atoi(cmp.Or(aws.ToString(token), "0"))
	if err != nil || start < 0 {
		return nil, wire.Errorf("InvalidNextToken", "The next token is not valid.")
	}
	items = items[min(start, len(items)):]
	if len(items) > limit {
		return object{field: items[:limit], "NextToken": strconv.Itoa(start + limit)}, nil
	}
	return object{field: items}, nil
}

// describeAlarmsForMetric does not find metric math alarms, as on AWS.
func (s *Service) describeAlarmsForMetric(_ string, in *cloudwatch.DescribeAlarmsForMetricInput) (object, *wire.Error) {
	return object{"MetricAlarms": s.findAlarms(func(a *alarm) bool {
		return a.MetricName != nil && *a.MetricName == aws.ToString(in.MetricName) && *a.Namespace == aws.ToString(in.Namespace) &&
			maps.Equal(dimensionMap(a.Dimensions), dimensionMap(in.Dimensions)) &&
			(in.Statistic == "" || in.Statistic == a.Statistic) &&
			(in.Period == nil || *in.Period == *a.Period) &&
			(in.Unit == "" || in.Unit == a.Unit)
	})}, nil
}

func (s *Service) deleteAlarms(_ string, in *cloudwatch.DeleteAlarmsInput) (object, *wire.Error) {
	if len(in.AlarmNames) > maxPage {
		return nil, validation("At most 100 alarm names can be given.")
	}
	for _, name := range in.AlarmNames {
		if s.alarms[name] != nil {
			delete(s.alarms, name)
			s.recordChange(name, "deleted")
		}
	}
	return nil, nil
}

// setAlarmState lasts until the next evaluation.
func (s *Service) setAlarmState(_ string, in *cloudwatch.SetAlarmStateInput) (object, *wire.Error) {
	a := s.alarms[aws.ToString(in.AlarmName)]
	switch {
	case !slices.Contains(in.StateValue.Values(), in.StateValue):
		return nil, validation("StateValue must be OK, ALARM or INSUFFICIENT_DATA.")
	case in.StateReason == nil || utf8.RuneCountInString(*in.StateReason) > 1023:
		return nil, validation("StateReason is required, and can have at most 1023 characters.")
	case a == nil:
		return nil, notFound("ResourceNotFound", "The alarm does not exist.")
	}
	s.transition(a, in.StateValue, *in.StateReason)
	return nil, nil
}
