package cwclient

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
)

func TestAMetricsInsightsQueryWatchesTheQueueThatItNames(t *testing.T) {
	const depth = "SELECT MAX(ApproximateNumberOfMessagesVisible) FROM "
	for query, want := range map[string]bool{
		depth + `"AWS/SQS" WHERE QueueName = 'a-dlq'`:                                     true,
		depth + `SCHEMA("AWS/SQS", QueueName) where QueueName='a-dlq' GROUP BY QueueName`: true,
		depth + `"AWS/SQS" WHERE QueueName != 'a-dlq'`:                                    false,
		depth + `"AWS/SQS" WHERE QueueName = 'b-dlq'`:                                     false,
		depth + `"AWS/SQS" WHERE QueueName = 'a-dlq' AND AWS.AccountId = '1'`:             false,
		depth + `"AWS/SQS"`: false,
		`SELECT SUM(NumberOfMessagesSent) FROM "AWS/SQS" WHERE QueueName = 'a-dlq'`: false,
	} {
		alarm := types.MetricAlarm{ComparisonOperator: types.ComparisonOperatorGreaterThanThreshold, Metrics: []types.MetricDataQuery{{Expression: &query}}}
		if got := SeesArrivals(alarm, "a-dlq"); got != want {
			t.Errorf("got %t for %s", got, query)
		}
	}
}
