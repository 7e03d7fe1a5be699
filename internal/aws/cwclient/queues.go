package cwclient

import (
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
)

// oneQueueQuery is a Metrics Insights query for one queue. What a query over many
// queues fires on cannot be told from its text.
var oneQueueQuery = regexp.MustCompile(`(?i)^\s*SELECT\s+\w+\(\s*"?(\w+)"?\s*\)\s+FROM\s+(?:"AWS/SQS"|SCHEMA\(\s*"AWS/SQS"\s*,\s*"?QueueName"?\s*\))` +
	`\s+WHERE\s+"?QueueName"?\s*=\s*'([^']+)'\s*(?:$|GROUP\s|ORDER\s)`)

// SeesArrivals reports whether messages that SQS moves to the queue can make the alarm fire.
func SeesArrivals(alarm types.MetricAlarm, queue string) bool {
	metrics := QueueMetrics(alarm)[queue]
	rises := slices.Contains(metrics, "ApproximateNumberOfMessagesVisible") || slices.Contains(metrics, "ApproximateAgeOfOldestMessage")
	return rises && strings.Contains(string(alarm.ComparisonOperator), "Greater")
}

// QueueMetrics lists, by the name of each queue, the SQS metrics that an alarm reads.
func QueueMetrics(alarm types.MetricAlarm) map[string][]string {
	metrics := []types.Metric{{Namespace: alarm.Namespace, MetricName: alarm.MetricName, Dimensions: alarm.Dimensions}}
	byQueue := map[string][]string{}
	for _, query := range alarm.Metrics {
		if found := oneQueueQuery.FindStringSubmatch(aws.ToString(query.Expression)); found != nil {
			byQueue[found[2]] = append(byQueue[found[2]], found[1])
		}
		if query.MetricStat != nil && query.MetricStat.Metric != nil {
			metrics = append(metrics, *query.MetricStat.Metric)
		}
	}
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
