package cwclient

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
)

// QueueMetrics lists, by the name of each queue, the SQS metrics that an alarm reads.
func QueueMetrics(alarm types.MetricAlarm) map[string][]string {
	metrics := []types.Metric{{Namespace: alarm.Namespace, MetricName: alarm.MetricName, Dimensions: alarm.Dimensions}}
	for _, query := range alarm.Metrics {
		if query.MetricStat != nil && query.MetricStat.Metric != nil {
			metrics = append(metrics, *query.MetricStat.Metric)
		}
	}
	byQueue := map[string][]string{}
	for _, metric := range metrics {
		for _, d := range metric.Dimensions {
			if aws.ToString(metric.Namespace) == "AWS/SQS" && aws.ToString(d.Name) == "QueueName" {
				queue := aws.ToString(d.Value)
				byQueue[queue] = append(byQueue[queue], aws.ToString(metric.MetricName))
			}
		}
	}
	return byQueue
}
