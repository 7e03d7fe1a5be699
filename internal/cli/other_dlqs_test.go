package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
)

// withFunctionDLQ has jobs with its DLQ, and fn-dlq, which no redrive policy names.
func withFunctionDLQ(t *testing.T, test func(*testing.T, *shell, *emulatortest.Env)) {
	withQueue(t, "jobs", func(t *testing.T, sh *shell, emu *emulatortest.Env, _ *emulatortest.Queue) {
		sh.env = sh.env[:len(sh.env)-1]
		emu.Queue("fn-dlq", emulatortest.QueueOptions{}).SendN(3)
		test(t, sh, emu)
	})
}

func (s *shell) configure(yaml string) {
	if err := os.WriteFile(filepath.Join(s.dir, "sqsward.yaml"), []byte(yaml), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

func TestEveryHintAboutAFunctionsDLQWorksAndNoneHarms(t *testing.T) {
	hint := regexp.MustCompile(`(?m)sqsward ((?:[a-z]+ )+--(?:dlq|queue) fn-dlq)`)
	for _, file := range []string{"", "queues: [jobs]\n", "queue: jobs\ndlqs: [fn-dlq]\n"} {
		withFunctionDLQ(t, func(t *testing.T, sh *shell, emu *emulatortest.Env) {
			if file != "" {
				sh.configure(file)
			}
			followed := map[string]bool{}
			todo := []string{"status --queue fn-dlq", "doctor --queue fn-dlq", "alarms status --queue fn-dlq", "dlq summary --queue fn-dlq", "work --queue fn-dlq -- true"}
			for asked := len(todo); len(todo) > 0; todo, asked = todo[1:], asked-1 {
				got := sh.run(strings.Fields(todo[0])...)
				if asked <= 0 && got.code != exitDone && got.code != exitTrouble {
					t.Errorf("with %q, the hint %q failed: %s", file, todo[0], got.stderr)
				}
				for _, next := range hint.FindAllStringSubmatch(got.stdout+got.stderr, -1) {
					if !followed[next[1]] {
						followed[next[1]] = true
						todo = append(todo, next[1])
					}
				}
			}
			if !followed["alarms apply --dlq fn-dlq"] || emu.Calls()["CreateQueue"]+emu.Calls()["SetQueueAttributes"] > 0 {
				t.Errorf("with %q, followed %v and called %v", file, followed, emu.Calls())
			}
			if out := sh.ok("status", "--dlq", "fn-dlq").wantStdout("sqsward-fn-dlq-not-empty", "sqsward-fn-dlq-expiring").stdout; strings.Contains(out, "behind") {
				t.Errorf("a DLQ has no workers to fall behind:\n%s", out)
			}
		})
	}
}

func TestConfiguredDLQsAreWatchedAndNeverConsumed(t *testing.T) {
	withFunctionDLQ(t, func(t *testing.T, sh *shell, _ *emulatortest.Env) {
		sh.configure("queue: jobs\ndlqs: [fn-dlq]\n")
		sh.run("doctor").wantCode(exitTrouble).wantStdout("No alarm watches fn-dlq.", "fn-dlq keeps messages for 4d")
		sh.ok("setup").wantStdout("sqsward-fn-dlq-not-empty", "sqsward-jobs-behind")
		sh.ok("status").wantStdout("jobs-dlq", "fn-dlq")
		sh.ok("dlq", "summary").wantStdout("fn-dlq: 3 dead letters")
		sh.ok("send", "hello")
		sh.run("dlq", "replay", "--yes").wantCode(exitUsage).wantStderr("one of jobs with --queue, or one of fn-dlq with --dlq")
		if out := sh.ok("status", "--queue", "jobs").stdout; strings.Contains(out, "fn-dlq") {
			t.Errorf("--queue did not narrow the work:\n%s", out)
		}
		var policies map[string]any
		got := sh.ok("setup", "--emit", "iam").wantStdout(emulator.QueueARN("fn-dlq"), "alarm:sqsward-fn-dlq-not-empty")
		got.decode(&policies)
		if worker, _ := jsonText(policies["worker"], ""); strings.Contains(worker, "fn-dlq") || strings.Contains(got.stdout, "fn-dlq-dlq") {
			t.Errorf("got %s", got.stdout)
		}
		sh.ok("alarms", "delete", "--dlq", "fn-dlq").wantStdout("sqsward-fn-dlq-not-empty")
		sh.ok("alarms", "status").wantStdout("sqsward-jobs-behind").wantStderr("fn-dlq has none")
	})
}

func TestWorkOnADLQNamesItsSource(t *testing.T) {
	withFunctionDLQ(t, func(t *testing.T, sh *shell, _ *emulatortest.Env) {
		got := sh.run("work", "--queue", "jobs-dlq", "--", "true").wantCode(exitUsage).wantStderr("jobs-dlq is a dead-letter queue", "pass --queue jobs\n")
		if strings.Contains(got.stderr, "--allow-no-dlq") {
			t.Errorf("got %s", got.stderr)
		}
	})
}

func TestASecondQueueFlagIsRefused(t *testing.T) {
	withFunctionDLQ(t, func(_ *testing.T, sh *shell, _ *emulatortest.Env) {
		sh.run("status", "--queue", "a", "--queue", "jobs").wantCode(exitUsage).wantStderr("takes one queue", "SQSWARD_QUEUES")
		sh.run("status", "--dlq", "a", "--dlq", "fn-dlq").wantCode(exitUsage).wantStderr("SQSWARD_DLQS")
		sh.ok("status", "--queue", "jobs", "--queue", "jobs")
		sh.env = append(sh.env, "SQSWARD_DLQS=fn-dlq,jobs-dlq")
		sh.ok("status").wantStdout("fn-dlq", "jobs-dlq")
	})
}

func TestReplayIntoTheDLQIsRefusedHoweverItIsSpelt(t *testing.T) {
	withQueue(t, "jobs", func(t *testing.T, sh *shell, emu *emulatortest.Env, q *emulatortest.Queue) {
		q.DeadLetterN(2)
		path := "/" + strings.Split(q.ARN, ":")[4] + "/jobs-dlq"
		for _, to := range []string{"jobs-dlq", q.DLQ.ARN, "http://localhost:1" + path, "http://127.0.0.1:2" + path + "/"} {
			sh.run("dlq", "replay", "--yes", "--to", to).wantCode(exitUsage).wantStderr("into itself")
		}
		if emu.Calls()["ReceiveMessage"] > 0 {
			t.Error("the dead letters were read")
		}
	})
}

func TestADeniedLookUpIsNotTakenForAMissingQueue(t *testing.T) {
	withQueue(t, "jobs", func(_ *testing.T, sh *shell, emu *emulatortest.Env, _ *emulatortest.Queue) {
		denied := &emulator.Error{Status: 400, Code: "AWS.SimpleQueueService.NonExistentQueue", Type: "QueueDoesNotExist", Message: "The specified queue does not exist or you do not have access to it."}
		emu.SetFaults(func(call emulator.Call) emulator.Fault {
			return map[string]emulator.Fault{"GetQueueUrl": {Err: denied}}[call.Operation]
		})
		sh.run("status").wantCode(exitUsage).wantStderr("does not exist", "sqs:GetQueueUrl is denied")
		sh.run("alarms", "apply").wantCode(exitUsage).wantStderr("sqs:GetQueueUrl is denied")
		sh.run("doctor").wantCode(exitTrouble).wantStdout("sqs:GetQueueUrl is denied")
		sh.ok("setup", "--emit", "iam").wantStderr("sqs:GetQueueUrl is denied", "a guess")
	})
}

func TestTemplatesWatchAConfiguredDLQAndDoNotMakeIt(t *testing.T) {
	withFunctionDLQ(t, func(t *testing.T, sh *shell, _ *emulatortest.Env) {
		for file, queues := range map[string]int{"queue: jobs\ndlqs: [fn-dlq]\n": 2, "dlqs: [fn-dlq]\n": 0} {
			sh.configure(file)
			for format, queue := range map[string]string{"cloudformation": "AWS::SQS::Queue", "terraform": `resource "aws_sqs_queue" `} {
				out := sh.ok("setup", "--emit", format).wantStdout("sqsward-fn-dlq-not-empty", "sqsward-fn-dlq-expiring").stdout
				if strings.Count(out, queue) != queues || strings.Contains(out, "fn-dlq-behind") {
					t.Errorf("with %q got:\n%s", file, out)
				}
			}
		}
		sh.configure("dlqs: [fn-dlq]\n")
		sh.run("setup", "--emit", "terraform", "--no-alarms").wantCode(exitUsage).wantStderr("would be empty")
	})
}

func TestThereIsNoWorkerPolicyForADLQAlone(t *testing.T) {
	withFunctionDLQ(t, func(t *testing.T, sh *shell, _ *emulatortest.Env) {
		var policies map[string]struct{ Statement []any }
		sh.ok("setup", "--emit", "iam", "--dlq", "fn-dlq").decode(&policies)
		if len(policies) != 2 || len(policies["operator"].Statement) == 0 || len(policies["setup"].Statement) == 0 {
			t.Errorf("got %v", policies)
		}
	})
}
