package demo_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/sns"

	"github.com/sqsward/sqsward/internal/cli"
	"github.com/sqsward/sqsward/internal/cli/demo"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
)

func wantNothingLeft(t *testing.T, env *emulatortest.Env) {
	t.Helper()
	watch := cloudwatch.NewFromConfig(env.AWSConfig())
	queues, errQueues := env.SQS.ListQueues(t.Context(), nil)
	alarms, errAlarms := watch.DescribeAlarms(t.Context(), nil)
	dashboards, errDashboards := watch.ListDashboards(t.Context(), nil)
	topics, errTopics := sns.NewFromConfig(env.AWSConfig()).ListTopics(t.Context(), nil)
	for _, err := range []error{errQueues, errAlarms, errDashboards, errTopics} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if left := [4]int{len(queues.QueueUrls), len(alarms.MetricAlarms), len(dashboards.DashboardEntries), len(topics.Topics)}; left != [4]int{} {
		t.Errorf("queues, alarms, dashboards and topics left: %v", left)
	}
}

// demoWithShortMinutes runs in real time, as the demo's shop is on a socket.
func demoWithShortMinutes(ctx context.Context, env *emulatortest.Env, minute time.Duration) (said string, err error) {
	var out strings.Builder
	err = demo.Run(ctx, demo.Config{
		Out: &out, Server: new(env.AWSConfig()),
		Execute: func(ctx context.Context, c demo.Command) int {
			return cli.Run(ctx, cli.Process{Args: c.Args, Env: c.Env, Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr, AWS: &c.AWS})
		},
		Account: &demo.Account{Minute: minute, Confirm: func(context.Context, string) error { return nil }},
	})
	return out.String(), err
}

func TestDemoOnAnAccountCleansUpWhereverItIsInterrupted(t *testing.T) {
	for _, operation := range []string{"CreateQueue", "CreateTopic", "PutMetricAlarm", "PutDashboard", "SendMessageBatch", "DeleteMessageBatch"} {
		t.Run(operation, func(t *testing.T) {
			t.Parallel()
			env := emulatortest.Start(t, emulator.Options{})
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			env.OnCall(func(call emulator.Call) {
				if call.Operation == operation {
					interrupt()
				}
			})
			if said, err := demoWithShortMinutes(ctx, env, 300*time.Millisecond); err == nil || !strings.Contains(said, "Removed all") {
				t.Errorf("got %v after:\n%s", err, said)
			}
			wantNothingLeft(t, env)
		})
	}
}

func TestDemoOnAnAccountWaitsForLaggingCounts(t *testing.T) {
	if testing.Short() {
		t.Skip("takes half a minute, mostly waiting")
	}
	t.Parallel()
	const minute = time.Second
	env := emulatortest.Start(t, emulator.Options{CountLag: minute, AlarmPeriod: minute})
	said, err := demoWithShortMinutes(t.Context(), env, minute)
	if err != nil || !strings.Contains(said, "is OK again") || strings.Contains(said, "Not shown") {
		t.Errorf("got %v after:\n%s", err, said)
	}
	wantNothingLeft(t, env)
}
