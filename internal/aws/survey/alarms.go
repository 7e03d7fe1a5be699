package survey

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/sqsward/sqsward/internal/aws/cwclient"
)

// Alarm is an alarm on one queue's metrics, whoever made it.
type Alarm struct {
	types.MetricAlarm
	// SeesArrivals means that messages which SQS moves to the queue can make it fire.
	SeesArrivals bool
}

// Muted reports whether the alarm's actions are disabled.
func (a Alarm) Muted() bool { return a.ActionsEnabled != nil && !*a.ActionsEnabled }

func readAlarms(ctx context.Context, cfg aws.Config) (map[string][]Alarm, error) {
	all, err := cwclient.Alarms(ctx, cwclient.New(cfg))
	byQueue := map[string][]Alarm{}
	for _, alarm := range all {
		for queue, metrics := range cwclient.QueueMetrics(alarm) {
			rises := slices.Contains(metrics, "ApproximateNumberOfMessagesVisible") || slices.Contains(metrics, "ApproximateAgeOfOldestMessage")
			byQueue[queue] = append(byQueue[queue], Alarm{alarm, rises && strings.Contains(string(alarm.ComparisonOperator), "Greater")})
		}
	}
	return byQueue, err
}
