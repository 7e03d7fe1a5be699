package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sqsward/sqsward/internal/aws/sqsbatch"
	"github.com/sqsward/sqsward/internal/aws/sqsrules"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/internal/ops/send"
)

// withQueue runs a test on virtual time, with a shell whose SQSWARD_QUEUE is a new queue.
func withQueue(t *testing.T, name string, test func(*testing.T, *shell, *emulatortest.Env, *emulatortest.Queue)) {
	synctest.Test(t, func(t *testing.T) {
		emu := emulatortest.Start(t, emulator.Options{Latency: 20 * time.Millisecond})
		sh := newShell(t, emu.AWSConfig())
		sh.env = append(sh.env, "SQSWARD_QUEUE="+name)
		test(t, sh, emu, emu.Queue(name, emulatortest.QueueOptions{MaxReceives: 4}))
	})
}

func numberedLines(n int) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = fmt.Sprintf("%05d", i+1)
	}
	return lines
}

// faultOnSend decides the fault of each SendMessageBatch, counted from 1.
func faultOnSend(emu *emulatortest.Env, decide func(n int) emulator.Fault) {
	n := 0
	emu.SetFaults(func(call emulator.Call) emulator.Fault {
		if call.Operation != "SendMessageBatch" {
			return emulator.Fault{}
		}
		n++
		return decide(n)
	})
}

func wantBodies(t *testing.T, got, want []string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("bodies: %s", diff)
	}
}

func TestSendBatchesByCountAndByBytes(t *testing.T) {
	withQueue(t, "jobs", func(t *testing.T, sh *shell, emu *emulatortest.Env, q *emulatortest.Queue) {
		sh.stdin = strings.Join(numberedLines(95), "\r\n")
		sh.ok("send").wantStdout("Sent 95 messages to jobs.")
		wantBodies(t, slices.Sorted(slices.Values(q.Bodies())), numberedLines(95))
		// With the 8 bytes of the attribute, two of these fill a batch exactly.
		sh.stdin = strings.Repeat(strings.Repeat("x", sqsbatch.MaxBytes/2-8)+"\n", 5)
		sh.ok("send", "--attribute", "a=b")
		if calls := emu.Calls()["SendMessageBatch"]; calls != 10+3 || q.Len() != 100 {
			t.Errorf("%d calls sent %d messages", calls, q.Len())
		}
	})
}

func TestSendGivesAttributesGroupAndDelay(t *testing.T) {
	withQueue(t, "jobs", func(t *testing.T, sh *shell, _ *emulatortest.Env, q *emulatortest.Queue) {
		var printed send.Result
		sh.ok("send", "x", "--json", "--group", "g", "--delay", "1m", "--attribute", "Tenant.Id=a=b, c",
			"--attribute", "n:number.int=5", "--attribute", "b:Binary=AP8=").decode(&printed)
		m := q.Messages()[0]
		want := map[string]emulator.Attribute{
			"Tenant.Id": {Type: "String", Value: "a=b, c"}, "n": {Type: "Number.int", Value: "5"}, "b": {Type: "Binary", Value: "\x00\xff"},
		}
		if !cmp.Equal(m.Attributes, want) || m.GroupID != "g" || time.Until(m.VisibleAt).Round(time.Second) != time.Minute || m.ID != printed.MessageID {
			t.Errorf("got %+v; printed %+v", m, printed)
		}
	})
}

func TestSendRefusesWhatSQSWouldBeforeSending(t *testing.T) {
	withQueue(t, "jobs", func(t *testing.T, sh *shell, emu *emulatortest.Env, _ *emulatortest.Queue) {
		emu.Queue("jobs.fifo", emulatortest.QueueOptions{})
		emu.Queue("small", emulatortest.QueueOptions{Attributes: map[string]string{"MaximumMessageSize": "1024"}})
		for want, args := range map[string][]string{
			"is empty":              {""},
			"not valid UTF-8":       {"caf\xe9"},
			"put it in quotes":      {"two", "words"},
			"takes at most 1,024":   {strings.Repeat("x", 1025), "--queue", "small"},
			"pass --group":          {"x", "--queue", "jobs.fifo"},
			"cannot delay":          {"x", "--queue", "jobs.fifo", "--group", "g", "--delay", "1s"},
			"is for FIFO queues":    {"x", "--dedup-id", "d"},
			"up to 15m":             {"x", "--delay", "1h"},
			"needs a unit":          {"x", "--delay", "30"},
			"write NAME=value":      {"x", "--attribute", "a"},
			"not an attribute name": {"x", "--attribute", "aws.x=1"},
			"is not a number":       {"x", "--attribute", "a:Number=one"},
			"--file is empty":       {"--file", ""},
			"one file at a time":    {"--file", "a.txt", "--file", "b.txt"},
			"given twice":           {"x", "--attribute", "a=1", "--attribute", "a=2"},
		} {
			sh.run(append([]string{"send"}, args...)...).wantCode(exitUsage).wantStderr(want)
		}
		path := filepath.Join(sh.dir, "lines.txt")
		if err := os.WriteFile(path, []byte("good\ncaf\xe9\n\nbell\a\n"+strings.Repeat("x", sqsrules.MaxSize+1)+"\ngood"), 0o600); err != nil {
			t.Fatal(err)
		}
		sh.run("send", "--file", path).wantCode(exitUsage).
			wantStderr("nothing was sent", "line 2: not valid UTF-8", "line 4: the body holds the character U+0007", "line 5: longer than")
		if calls := emu.Calls()["SendMessageBatch"]; calls != 0 {
			t.Errorf("%d calls were made", calls)
		}
	})
}

func TestSendFromAPipeReportsBadLinesAndSendsTheRest(t *testing.T) {
	withQueue(t, "jobs", func(t *testing.T, sh *shell, _ *emulatortest.Env, q *emulatortest.Queue) {
		sh.stdin = "a\n\xff\n\xff\nb\n"
		sh.run("send").wantCode(exitTrouble).wantStdout("Sent 2").wantStderr("lines 2-3: not valid UTF-8")
		wantBodies(t, slices.Sorted(slices.Values(q.Bodies())), []string{"a", "b"})
	})
}

func TestSendKeepsAJSONDocumentInOnePiece(t *testing.T) {
	withQueue(t, "jobs", func(t *testing.T, sh *shell, _ *emulatortest.Env, q *emulatortest.Queue) {
		const document = "{\r\n  \"a\": 1\r\n}\r\n"
		sh.stdin = "\ufeff" + document
		sh.run("send").wantCode(exitUsage).wantStderr("--whole")
		sh.ok("send", "--whole")
		wantBodies(t, q.Bodies(), []string{document})
	})
}

func TestSendRetriesOnlyTheEntriesThatFailed(t *testing.T) {
	withQueue(t, "jobs", func(t *testing.T, sh *shell, emu *emulatortest.Env, q *emulatortest.Queue) {
		sh.stdin = strings.Join(numberedLines(10), "\n")
		faultOnSend(emu, func(n int) emulator.Fault {
			if n == 1 {
				return emulator.Fault{FailEntries: []int{2, 6}}
			}
			return emulator.Fault{FailEntries: []int{0}} // line 3 goes on failing
		})
		sh.run("send").wantCode(exitTrouble).wantStdout("Sent 9").wantStderr("line 3: ", "InternalError", "1 line failed")
		wantBodies(t, slices.Sorted(slices.Values(q.Bodies())), slices.Delete(numberedLines(10), 2, 3))
	})
}

func TestSendKeepsAFIFOGroupInOrderOrStops(t *testing.T) {
	withQueue(t, "jobs.fifo", func(t *testing.T, sh *shell, emu *emulatortest.Env, q *emulatortest.Queue) {
		sh.stdin = strings.Join(numberedLines(50), "\n")
		faultOnSend(emu, func(n int) emulator.Fault {
			return map[int]emulator.Fault{1: {FailEntries: []int{8, 9}}, 3: {LoseResponse: true}, 5: {FailEntries: []int{4}}}[n]
		})
		sh.run("send", "--group", "g").wantCode(exitTrouble).wantStderr("line 25: ", "nothing after line 30 was sent")
		wantBodies(t, q.Bodies(), slices.Delete(numberedLines(30), 24, 25))
	})
}

func TestSendDeduplicatesOnlyWhenAsked(t *testing.T) {
	withQueue(t, "jobs.fifo", func(t *testing.T, sh *shell, emu *emulatortest.Env, q *emulatortest.Queue) {
		sh.stdin = "same\nsame\n"
		emu.Queue("content.fifo", emulatortest.QueueOptions{Attributes: map[string]string{"ContentBasedDeduplication": "true"}})
		sh.ok("send", "--group", "g", "--queue", "content.fifo").wantStderr("dropped 1 repeated line")
		for range 2 {
			sh.ok("send", "--group", "g")
			sh.ok("send", "--group", "g", "--dedup-id", "run")
		}
		if q.Len() != 2+2+2 {
			t.Errorf("%d messages arrived", q.Len())
		}
	})
}

func TestSendNeedsNoPermissionToReadAttributes(t *testing.T) {
	withQueue(t, "jobs", func(t *testing.T, sh *shell, emu *emulatortest.Env, q *emulatortest.Queue) {
		emu.SetFaults(func(call emulator.Call) emulator.Fault {
			return map[string]emulator.Fault{"GetQueueAttributes": {Err: emulator.ErrAccessDenied}}[call.Operation]
		})
		sh.ok("send", "x")
		faultOnSend(emu, func(int) emulator.Fault { return emulator.Fault{Err: emulator.ErrAccessDenied} })
		sh.run("send", "y").wantCode(exitFailed).wantStderr("access denied: allow sqs:SendMessage on jobs")
		wantBodies(t, q.Bodies(), []string{"x"})
	})
}

func TestAnInterruptedSendSaysExactlyHowFarItCame(t *testing.T) {
	withQueue(t, "jobs", func(t *testing.T, sh *shell, _ *emulatortest.Env, q *emulatortest.Queue) {
		sh.stdin = strings.Join(numberedLines(5000), "\n")
		sending := sh.start("send")
		time.Sleep(105 * time.Millisecond)
		sending.interrupt().wantCode(exitTrouble).wantStderr("interrupted; nothing after line " + strconv.Itoa(q.Len()) + " was sent")
		wantBodies(t, slices.Sorted(slices.Values(q.Bodies())), numberedLines(q.Len()))
	})
}

func TestSendDoesNotHoldBackALineFromASlowPipe(t *testing.T) {
	withQueue(t, "jobs", func(t *testing.T, _ *shell, emu *emulatortest.Env, q *emulatortest.Queue) {
		r, w := io.Pipe()
		code := make(chan int)
		go func() {
			code <- Run(t.Context(), Process{Args: []string{"send", "--queue", "jobs"}, Stdin: r, AWS: new(emu.AWSConfig())})
		}()
		fmt.Fprintln(w, "first")
		time.Sleep(time.Second)
		wantBodies(t, q.Bodies(), []string{"first"})
		if err := w.Close(); err != nil || <-code != exitDone {
			t.Errorf("send did not end well (%v)", err)
		}
	})
}
