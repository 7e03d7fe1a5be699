package cloudwatchsim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/sqsward/sqsward/internal/emulator/wire"
)

const notificationTime = "2006-01-02T15:04:05.000-0700"

// Notifications name a Region as the console does. Others appear by their code.
var regionNames = map[string]string{"us-east-1": "US East (N. Virginia)", "us-west-2": "US West (Oregon)", "eu-west-1": "EU (Ireland)"}

// transition runs the new state's actions, only if the state is new.
func (s *Service) transition(a *alarm, state types.StateValue, reason string) {
	old, oldReason, now := a.StateValue, *a.StateReason, s.clock.Now()
	if state == old {
		return
	}
	a.StateValue, a.StateReason, a.StateUpdatedTimestamp, a.StateTransitionedTimestamp = state, &reason, &now, &now
	s.record(*a.AlarmName, types.HistoryItemTypeStateUpdate, fmt.Sprintf("Alarm updated from %s to %s", old, state), object{
		"version":  "1.0",
		"oldState": object{"stateValue": old, "stateReason": oldReason},
		"newState": object{"stateValue": state, "stateReason": reason},
	})
	if !*a.ActionsEnabled || s.muted(*a.AlarmName) {
		return
	}
	actions := map[types.StateValue][]string{
		types.StateValueAlarm: a.AlarmActions, types.StateValueOk: a.OKActions, types.StateValueInsufficientData: a.InsufficientDataActions,
	}
	for _, action := range actions[state] {
		s.act(a, action, a.notification(old))
	}
}

func (s *Service) act(a *alarm, action, message string) {
	err := errors.New("the sqsward emulator runs only SNS actions")
	if strings.Contains(action, ":sns:") {
		err = s.sns.PublishAlarm(action, fmt.Sprintf(`%s: "%s" in %s`, a.StateValue, *a.AlarmName, a.regionName()), message)
	}
	summary := "Successfully executed action " + action
	data := object{
		"actionState": "Succeeded", "notificationResource": action, "publishedMessage": message, "error": nil,
		"stateUpdateTimestamp": a.StateUpdatedTimestamp.UnixMilli(),
	}
	if err != nil {
		summary = fmt.Sprintf("Failed to execute action %s. Received error: %q", action, err)
		data["actionState"], data["publishedMessage"], data["error"] = "Failed", nil, err.Error()
	}
	s.record(*a.AlarmName, types.HistoryItemTypeAction, summary, data)
}

func (a *alarm) regionName() string { return cmp.Or(regionNames[a.region], a.region) }

func (a *alarm) notification(old types.StateValue) string {
	return marshal(object{
		"AlarmName":                          a.AlarmName,
		"AlarmArn":                           a.AlarmArn,
		"AlarmDescription":                   a.AlarmDescription,
		"AlarmConfigurationUpdatedTimestamp": a.AlarmConfigurationUpdatedTimestamp.Format(notificationTime),
		"AWSAccountId":                       wire.Account,
		"Region":                             a.regionName(),
		"OldStateValue":                      old,
		"NewStateValue":                      a.StateValue,
		"NewStateReason":                     a.StateReason,
		"StateChangeTime":                    a.StateUpdatedTimestamp.Format(notificationTime),
		"AlarmActions":                       a.AlarmActions,
		"OKActions":                          a.OKActions,
		"InsufficientDataActions":            a.InsufficientDataActions,
		"Trigger":                            a.trigger(),
	})
}

func (a *alarm) trigger() object {
	trigger := object{
		"Period":             a.plan.period,
		"EvaluationPeriods":  a.EvaluationPeriods,
		"ComparisonOperator": a.ComparisonOperator,
		"Threshold":          a.Threshold,
		"TreatMissingData":   aws.ToString(a.TreatMissingData),
	}
	if a.DatapointsToAlarm != nil {
		trigger["DatapointsToAlarm"] = a.DatapointsToAlarm
	}
	if len(a.Metrics) == 0 {
		trigger["Namespace"], trigger["MetricName"], trigger["Dimensions"] = a.Namespace, a.MetricName, notifiedDimensions(a.Dimensions)
		trigger["StatisticType"], trigger["Statistic"] = "Statistic", strings.ToUpper(string(a.Statistic))
		return trigger
	}
	var metrics []object
	for _, q := range a.Metrics {
		query := object{"Id": q.Id, "ReturnData": q.ReturnData == nil || *q.ReturnData}
		if m := q.MetricStat; m != nil {
			query["MetricStat"] = object{"Period": m.Period, "Stat": m.Stat, "Metric": object{
				"Namespace": m.Metric.Namespace, "MetricName": m.Metric.MetricName, "Dimensions": notifiedDimensions(m.Metric.Dimensions),
			}}
		} else {
			query["Expression"] = q.Expression
		}
		metrics = append(metrics, query)
	}
	trigger["Metrics"] = metrics
	return trigger
}

func notifiedDimensions(dimensions []types.Dimension) []object {
	out := []object{}
	for _, d := range dimensions {
		out = append(out, object{"name": d.Name, "value": d.Value})
	}
	return out
}

func (s *Service) record(name string, kind types.HistoryItemType, summary string, data object) {
	s.history = appendBounded(s.history, types.AlarmHistoryItem{
		AlarmName: &name, AlarmType: types.AlarmTypeMetricAlarm, Timestamp: aws.Time(s.clock.Now()),
		HistoryItemType: kind, HistorySummary: &summary, HistoryData: aws.String(marshal(data)),
	})
}

func (s *Service) recordChange(name, change string) {
	s.record(name, types.HistoryItemTypeConfigurationUpdate, `Alarm "`+name+`" `+change, object{"version": "1.0"})
}

func (s *Service) describeHistory(_ string, in *cloudwatch.DescribeAlarmHistoryInput) (object, *wire.Error) {
	items := slices.DeleteFunc(slices.Clone(s.history), func(item types.AlarmHistoryItem) bool {
		return (in.AlarmName != nil && *in.AlarmName != *item.AlarmName) ||
			(in.HistoryItemType != "" && in.HistoryItemType != item.HistoryItemType) ||
			(in.StartDate != nil && item.Timestamp.Before(*in.StartDate)) ||
			(in.EndDate != nil && item.Timestamp.UnixMilli() > in.EndDate.UnixMilli())
	})
	if in.ScanBy != types.ScanByTimestampAscending {
		slices.Reverse(items)
	}
	return page("AlarmHistoryItems", in.MaxRecords, in.NextToken, items)
}
