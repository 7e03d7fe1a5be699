package demo

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/internal/aws/cwclient"
	"github.com/sqsward/sqsward/internal/emulator"
)

func TestTheAlarmOutlastsAReadingAndClearsWithTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		must := func(_ any, err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		shop, err := StartExample(t.Context(), "test", t.Errorf)
		must(nil, err)
		defer func() { must(nil, shop.Close()) }()
		queues, watch := sqs.NewFromConfig(shop.emulator.AWSConfig()), cwclient.New(shop.emulator.AWSConfig())
		after := func(d time.Duration, want types.StateValue) {
			t.Helper()
			time.Sleep(d)
			out, err := watch.DescribeAlarms(t.Context(), &cloudwatch.DescribeAlarmsInput{AlarmNames: []string{"sqsward-webhooks-dlq-not-empty"}})
			must(nil, err)
			if got := out.MetricAlarms[0].StateValue; got != want {
				t.Fatalf("the alarm is %s, want %s", got, want)
			}
		}
		after(2*time.Second, types.StateValueAlarm)
		url := new(emulator.QueueURL("webhooks-dlq"))
		for shop.emulator.Stats("webhooks-dlq").Visible > 0 {
			must(queues.ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: url, MaxNumberOfMessages: 10, VisibilityTimeout: 10}))
		}
		for range 12 {
			after(time.Second, types.StateValueAlarm)
		}
		must(queues.PurgeQueue(t.Context(), &sqs.PurgeQueueInput{QueueUrl: url}))
		after(22*time.Second, types.StateValueOk)
	})
}
