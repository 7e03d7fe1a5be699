package cli

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/sns"

	"github.com/sqsward/sqsward/internal/cli/demo"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
)

func TestDemoOnAnAccountMakesNothingUnasked(t *testing.T) {
	env := emulatortest.Start(t, emulator.Options{})
	sh := newShell(t, env.AWSConfig())
	sh.ok("demo", "--aws", "--dry-run").wantStdout("account 000000000000 in us-east-1", "2 SQS queues", "cent", "nothing was made")
	sh.run("demo", "--aws").wantCode(exitUsage).wantStderr("--yes")
	sh.terminal, sh.stdin = true, "n\n"
	sh.run("demo", "--aws").wantCode(exitFailed).wantStderr("Make them in account 000000000000", "not confirmed")
	if calls := env.Calls(); len(calls) != 1 || calls["GetCallerIdentity"] != 3 {
		t.Errorf("calls: %v", calls)
	}
}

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
			return Run(ctx, Process{Args: c.Args, Env: c.Env, Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr, AWS: &c.AWS})
		},
		Account: &demo.Account{Minute: minute, Confirm: func(context.Context, string) error { return nil }},
	})
	return out.String(), err
}

func TestDemoOnAnAccountCleansUpWhereverItIsInterrupted(t *testing.T) {
	t.Parallel()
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
	const minute = time.Second
	env := emulatortest.Start(t, emulator.Options{CountLag: minute, AlarmPeriod: minute})
	// It begins now, so that its waits pass while the tests that are not parallel run.
	var said string
	var err error
	var running sync.WaitGroup
	running.Go(func() { said, err = demoWithShortMinutes(t.Context(), env, minute) })
	t.Parallel()
	running.Wait()
	if offer := fmt.Sprintf(" %d CloudWatch alarms", env.Calls()["PutMetricAlarm"]); !strings.Contains(said, offer) {
		t.Errorf("the demo made%s, and did not say so first", offer)
	}
	if err != nil || !strings.Contains(said, "is OK again") || strings.Contains(said, "Not shown") {
		t.Errorf("got %v after:\n%s", err, said)
	}
	wantNothingLeft(t, env)
}
