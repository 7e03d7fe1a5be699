package example

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"

	"github.com/sqsward/sqsward/alarms"
	"github.com/sqsward/sqsward/internal/aws/cwclient"
)

// steadyAlarms makes the not-empty alarms look back 20 seconds. The example's CloudWatch
// takes a second for a minute, so that alarms fire at once. To it, a reading of two
// seconds would hide the dead letters for two minutes, and clear the alarm.
func steadyAlarms(ctx context.Context, client *cloudwatch.Client) error {
	all, err := cwclient.Alarms(ctx, client)
	if err != nil {
		return err
	}
	for _, a := range all {
		if !strings.HasSuffix(*a.AlarmName, string(alarms.NotEmpty)) {
			continue
		}
		_, err := client.PutMetricAlarm(ctx, &cloudwatch.PutMetricAlarmInput{
			AlarmName: a.AlarmName, AlarmDescription: a.AlarmDescription, AlarmActions: a.AlarmActions, OKActions: a.OKActions,
			Namespace: a.Namespace, MetricName: a.MetricName, Dimensions: a.Dimensions, Statistic: a.Statistic,
			ComparisonOperator: a.ComparisonOperator, Threshold: a.Threshold, TreatMissingData: a.TreatMissingData,
			EvaluationPeriods: a.EvaluationPeriods, Period: new(20 * *a.Period),
		})
		if err != nil {
			return err
		}
	}
	return nil
}
