package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/alarms"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/worker"
)

func TestStatusShowsDepthsPolicyAlarmsAndTheLatestMoveTask(t *testing.T) {
	withQueue(t, "jobs", func(t *testing.T, sh *shell, emu *emulatortest.Env, q *emulatortest.Queue) {
		notEmpty := alarms.Recommended(alarms.Config{Queue: q.Name, DLQ: q.DLQ.Name}, emulator.Region)[alarms.NotEmpty]
		if _, err := cloudwatch.NewFromConfig(emu.AWSConfig()).PutMetricAlarm(t.Context(), notEmpty); err != nil {
			t.Fatal(err)
		}
		q.SendN(3)
		q.DeadLetterN(1200)
		time.Sleep(5 * time.Minute)
		sh.ok("status").wantStdout("1,200", "after 4 receives", ": ALARM since", "no recent move task", "sqsward dlq summary --queue jobs")

		var report ops.Account
		sh.ok("status", "--json").decode(&report)
		if got := report.Queues[0]; got.Source.Visible != 3 || got.DLQ.Visible != 1200 || got.MaxReceives != 4 || !got.Alarms[0].Firing() || len(got.Unread) > 0 {
			t.Errorf("got %+v", got)
		}
		if _, err := emu.SQS.StartMessageMoveTask(t.Context(), &sqs.StartMessageMoveTaskInput{SourceArn: &q.DLQ.ARN, MaxNumberOfMessagesPerSecond: new(int32(5))}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(10 * time.Second)
		sh.env = nil
		sh.ok("status", "--dlq", q.DLQ.ARN).wantStdout("RUNNING, moved ", " of 1,200 at 5 a second")
		if calls := emu.Calls()["ReceiveMessage"]; calls != 0 {
			t.Errorf("status received %d times", calls)
		}
	})
}

func TestStatusOfADLQNamedAsTheSourcePointsToItsSource(t *testing.T) {
	withQueue(t, "jobs", func(_ *testing.T, sh *shell, _ *emulatortest.Env, q *emulatortest.Queue) {
		sh.ok("status", "--queue", q.DLQ.Name).wantStdout("is a dead-letter queue", "pass --queue jobs\n")
	})
}

func TestStatusSuggestsTheDLQThatItShowed(t *testing.T) {
	withQueue(t, "jobs", func(_ *testing.T, sh *shell, emu *emulatortest.Env, _ *emulatortest.Queue) {
		emu.Queue("mail", emulatortest.QueueOptions{MaxReceives: 2}).DeadLetterN(1)
		sh.ok("status", "--dlq", "mail-dlq").wantStdout("sqsward dlq summary --dlq mail-dlq")
	})
}

func TestStatusSaysWhatItCouldNotReadAndShowsTheRest(t *testing.T) {
	withQueue(t, "jobs", func(_ *testing.T, sh *shell, emu *emulatortest.Env, _ *emulatortest.Queue) {
		emu.SetFaults(func(call emulator.Call) emulator.Fault {
			return map[string]emulator.Fault{"DescribeAlarms": {Hang: true}, "ListMessageMoveTasks": {Err: emulator.ErrAccessDenied}}[call.Operation]
		})
		sh.env = []string{"SQSWARD_QUEUES=gone,jobs"}
		sh.run("status").wantCode(exitUsage).wantStderr("queue gone does not exist").
			wantStdout("jobs-dlq", "cloudwatch:DescribeAlarms timed out", "access denied: allow sqs:ListMessageMoveTasks")
	})
}

func TestStatusDoesNotVouchForAStoreThatIsNotThere(t *testing.T) {
	withQueue(t, "jobs", func(t *testing.T, sh *shell, _ *emulatortest.Env, _ *emulatortest.Queue) {
		var report ops.Account
		sh.ok("status", "--json", "--store", "sqlite:"+t.TempDir()+"/unmounted/store.db").decode(&report)
		if row := report.Queues[0]; row.State != ops.Unknown || row.Unread["board"] == "" {
			t.Errorf("got %+v, want it unknown for want of the store", row)
		}
	})
}

func TestWatchPrintsEachChangeAndOutlivesAFailure(t *testing.T) {
	withQueue(t, "jobs", func(t *testing.T, sh *shell, emu *emulatortest.Env, q *emulatortest.Queue) {
		watch := sh.start("status", "--watch")
		time.Sleep(11 * time.Second)
		emu.SetFaults(func(call emulator.Call) emulator.Fault {
			return map[string]emulator.Fault{"GetQueueUrl": {Err: emulator.ErrExpiredToken}}[call.Operation]
		})
		time.Sleep(10 * time.Second)
		q.DeadLetterN(77)
		emu.SetFaults(nil)
		time.Sleep(10 * time.Second)
		out := watch.interrupt().wantCode(exitDone).wantStdout("Cannot read: the AWS credentials have expired", " 77 ").stdout
		if strings.Count(out, "QUEUE") != 2 || strings.Contains(out, "\x1b") {
			t.Errorf("want two plain tables:\n%s", out)
		}
	})
}

func TestOnlyATerminalWithoutNoColorGetsColour(t *testing.T) {
	withQueue(t, "jobs", func(t *testing.T, sh *shell, _ *emulatortest.Env, _ *emulatortest.Queue) {
		sh.terminal = true
		sh.ok("status").wantStdout("\x1b[")
		sh.env = append(sh.env, "NO_COLOR=1")
		if out := sh.ok("status").stdout; strings.Contains(out, "\x1b") {
			t.Errorf("got %q", out)
		}
	})
}

func TestStatusSaysWhatIsWrongWithTheStoreOrTheHandler(t *testing.T) {
	inRedriveScene(t, emulator.Options{}, 0, func(s *redriveScene) {
		s.run("status", "--queue", "jobs", "--json", "--store", "sqlite:"+filepath.Join(s.dir, "stoer.db")).wantStdout(`"state": "unknown"`, "mistyped")
		s.consume(worker.Config{Store: s.shareStore()}, func(string) error { return worker.WithCause(worker.Unavailable(os.ErrClosed), "db-down") })
		s.jobs.SendN(3)
		time.Sleep(20 * time.Second)
		s.run("status", "--queue", "jobs").wantStdout("failing on 1 of 1 worker (db-down)")
	})
}
