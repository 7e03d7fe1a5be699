package cwclient

import (
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
)

// OwnerMark ends the description of every alarm that sqsward made itself. An
// alarm of the same name without it, as from a CloudFormation stack, is never touched.
const OwnerMark = " Managed by sqsward alarms apply."

// AsAlarm gives a definition the form in which CloudWatch lists it, for comparison.
func AsAlarm(in *cloudwatch.PutMetricAlarmInput) types.MetricAlarm {
	return types.MetricAlarm{
		Namespace: in.Namespace, MetricName: in.MetricName, Dimensions: in.Dimensions, Statistic: in.Statistic, Period: in.Period,
		Metrics: in.Metrics, Threshold: in.Threshold, EvaluationPeriods: in.EvaluationPeriods,
	}
}

// Measures maps each of an alarm's query ids to what it measures, and gives its
// period in seconds. Unlike the SDK's structs, the map is the same whatever the
// order and whichever defaults the server filled in.
func Measures(alarm types.MetricAlarm) (measures map[string]string, period int32) {
	queries := alarm.Metrics
	if len(queries) == 0 {
		queries = []types.MetricDataQuery{{MetricStat: &types.MetricStat{
			Metric: &types.Metric{Namespace: alarm.Namespace, MetricName: alarm.MetricName, Dimensions: alarm.Dimensions},
			Stat:   new(string(alarm.Statistic)),
			Period: alarm.Period,
		}}}
	}
	measures = map[string]string{}
	for _, query := range queries {
		text := aws.ToString(query.Expression)
		if stat := query.MetricStat; text == "" && stat != nil && stat.Metric != nil {
			period = max(period, aws.ToInt32(stat.Period))
			text = fmt.Sprintln(aws.ToString(stat.Metric.Namespace), aws.ToString(stat.Metric.MetricName), aws.ToString(stat.Stat))
			for _, dimension := range stat.Metric.Dimensions {
				text += fmt.Sprintln(aws.ToString(dimension.Name), aws.ToString(dimension.Value))
			}
		}
		measures[aws.ToString(query.Id)] = text
	}
	return measures, period
}
