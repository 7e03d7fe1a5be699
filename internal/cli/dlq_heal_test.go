package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/store/healing"
	"github.com/sqsward/sqsward/worker"
)

func (s *redriveScene) heal(args ...string) result {
	return s.run(append([]string{"dlq", "heal", "--queue", s.jobs.Name, "--yes"}, args...)...)
}

// deploy starts a worker of a release, and gives the way to stop it.
func (s *redriveScene) deploy(store worker.Store, release string, handle func(string) error) (stop func()) {
	defer time.Sleep(2 * time.Second)
	return s.consume(worker.Config{Store: store, Release: release, Timeout: time.Hour}, handle)
}

func TestHealSendsWhatANewReleaseFixesAndTriesTheRestOnce(t *testing.T) {
	inRedriveScene(t, emulator.Options{}, 0, func(s *redriveScene) {
		store := s.shareStore()
		s.bury(store, 40, "hopeless", "1")
		s.bury(store, 40, "fixed", "1")
		s.heal().wantCode(exitTrouble).wantStdout("Nothing was sent, because no worker of jobs is running")
		stop := s.deploy(store, "1", failing(errHopeless))
		s.heal().wantCode(exitTrouble).wantStdout("Nothing was sent, because they failed under release 1, and no worker has seen a later one")
		stopSecond := s.deploy(store, "2", failing(errHopeless))
		s.heal().wantCode(exitTrouble).wantStdout("a deployment of jobs is under way")
		stop()
		s.heal("--dry-run").wantStdout("try 40 under release 2")
		s.run("dlq", "heal", "--queue", "jobs").wantCode(exitUsage).wantStderr("--yes")
		if s.calls() > 0 || len(s.history().Entries) > 0 {
			s.t.Fatalf("%d have run already", s.calls())
		}

		var healed ops.Healed
		s.heal("--json").wantCode(exitTrouble).decode(&healed)
		if s.ran("fixed") != 40 || s.ran("hopeless") != 5 || healed.Sent != 45 || healed.Left != 40 {
			s.t.Errorf("%d fixed and %d hopeless letters ran: %+v", s.ran("fixed"), s.ran("hopeless"), healed)
		}
		s.ok("history", healed.HistoryID).wantStdout("heal on jobs-dlq", "40 succeeded, 5 failed again")
		s.heal().wantCode(exitTrouble).wantStdout("Nothing was sent", "tried under release 2 and failed again")
		if s.wantDepths(40, 0); s.calls() != 45 {
			s.t.Errorf("%d calls, want 45", s.calls())
		}

		stopSecond()
		s.deploy(store, "3", taking(0, nil))
		s.heal().wantCode(exitDone).wantStdout("Verdict: healthy")
		s.heal().wantCode(exitDone).wantStdout("nothing to heal")
	})
}

func TestHealLeavesWhatItMustNotSend(t *testing.T) {
	inRedriveScene(t, emulator.Options{}, 2, func(s *redriveScene) {
		store := s.shareStore()
		s.bury(store, 3, "cancelled", "1")
		s.bury(store, 8, "fixed", "1")
		s.deploy(store, "2", taking(0, nil))
		writer := board.On(store, emulator.Account+"/jobs")
		_, _, _ = writer.ReplacePause(s.t.Context(), &board.Pause{By: "ada", Since: time.Now()}, nil)
		s.heal().wantCode(exitTrouble).wantStdout("Nothing was sent", "paused")
		_, _, _ = writer.ReplacePause(s.t.Context(), nil, nil)
		s.heal().wantCode(exitTrouble).wantStdout("leave: they were cancelled", "leave: it is not known under which release").wantStderr("5 dead letters left")
		if s.ran("fixed") != 8 || s.calls() != 8 {
			s.t.Errorf("handled %v, want only the fixed", s.handled)
		}
		running := s.start(redriveStartArgs("--rate", "1")...)
		time.Sleep(4 * time.Second)
		s.heal().wantCode(exitTrouble).wantStdout("Nothing was sent", "already running")
		running.wait()
	})
}

func TestHealCountsWhatItCouldNotReadAsLeft(t *testing.T) {
	inRedriveScene(t, emulator.Options{}, 0, func(s *redriveScene) {
		store := s.shareStore()
		s.bury(store, 3, "fixed", "1")
		s.deploy(store, "2", taking(0, nil))
		if _, err := s.emu.SQS.ReceiveMessage(s.t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &s.jobs.DLQ.URL, MaxNumberOfMessages: 10, VisibilityTimeout: 3600}); err != nil {
			s.t.Fatal(err)
		}
		s.heal().wantCode(exitTrouble).wantStdout("about 3 dead letters could not be read")
		s.bury(store, 2, "fixed later", "1")
		s.heal().wantCode(exitTrouble).wantStderr("3 dead letters left")
	})
}

func TestTwoHealsAtOnceDoTheWorkOnce(t *testing.T) {
	inRedriveScene(t, slowToCancel, 0, func(s *redriveScene) {
		store := s.shareStore()
		s.bury(store, 20, "hopeless", "1")
		s.bury(store, 20, "fixed", "1")
		s.deploy(store, "2", failing(errHopeless))
		first := s.start("dlq", "heal", "--queue", "jobs", "--yes")
		both := s.heal().wantCode(exitTrouble).stdout + first.wait().wantCode(exitTrouble).stdout
		if s.calls() != 25 || !strings.Contains(both, "another heal is running") {
			s.t.Errorf("%d calls, want 25\n%s", s.calls(), both)
		}
	})
}

func TestHealThatWasCutShortCanBeRunAgain(t *testing.T) {
	inRedriveScene(t, emulator.Options{}, 0, func(s *redriveScene) {
		store := s.shareStore()
		s.bury(store, 12, "fixed", "1")
		s.deploy(store, "2", taking(5*time.Minute, nil))
		running := s.start("dlq", "heal", "--queue", "jobs", "--yes")
		time.Sleep(20 * time.Second)
		running.interrupt().wantCode(exitFailed)
		s.heal().wantCode(exitTrouble).wantStdout("an earlier heal sent have not finished")
		time.Sleep(5 * time.Minute)
		// This is what a kill leaves behind.
		err := board.Update(s.t.Context(), board.On(store, emulator.Account+"/jobs-dlq"), "heal", time.Hour, func(m *healing.Memory) { m.Holder, m.Beat = "killed", time.Now() })
		if err != nil {
			s.t.Fatal(err)
		}
		if s.heal().wantCode(exitDone); s.calls() != 12 || s.mostCalls() != 1 {
			s.t.Errorf("handled %v, want each once", s.handled)
		}
	})
}

func TestHealKeepsTheOrderOfFIFOGroups(t *testing.T) {
	inRedriveScene(t, emulator.Options{}, 0, func(s *redriveScene) {
		store := s.shareStore()
		s.jobs = s.emu.Queue("jobs.fifo", emulatortest.QueueOptions{MaxReceives: 2})
		s.bury(store, 1, "hopeless", "2", "a")
		s.bury(store, 3, "behind", "1", "a")
		s.bury(store, 25, "fixed", "1", "b")
		var order []string
		s.deploy(store, "2", func(body string) error { order = append(order, strings.TrimPrefix(body, "fixed ")); return nil })
		s.heal().wantCode(exitTrouble).wantStderr("4 dead letters left")
		var want []string
		for _, m := range emulatortest.Numbered(25) {
			want = append(want, m.Body)
		}
		if strings.Join(order, " ") != strings.Join(want, " ") {
			s.t.Errorf("handled %v, want group b in order", order)
		}
	})
}

func (s *redriveScene) setRetention(seconds string) {
	in := &sqs.SetQueueAttributesInput{QueueUrl: &s.jobs.DLQ.URL, Attributes: map[string]string{"MessageRetentionPeriod": seconds}}
	if _, err := s.emu.SQS.SetQueueAttributes(s.t.Context(), in); err != nil {
		s.t.Fatal(err)
	}
}

func TestHealArchivesEachLetterThatWillExpireOnce(t *testing.T) {
	inRedriveScene(t, emulator.Options{}, 3, func(s *redriveScene) {
		s.shareStore()
		s.setRetention("345600")
		file := filepath.Join(s.dir, "expiring.jsonl")
		time.Sleep(24 * time.Hour)
		s.jobs.DeadLetterN(2)
		for _, want := range []int{0, 3, 3, 5, 5} {
			s.heal("--archive", file, "--dry-run")
			s.heal("--archive", file).wantCode(exitTrouble)
			if data, _ := os.ReadFile(file); strings.Count(string(data), "\n") != want || s.jobs.DLQ.Len() != 5 {
				s.t.Fatalf("the archive has %d letters, want %d, and the queue %d", strings.Count(string(data), "\n"), want, s.jobs.DLQ.Len())
			}
			time.Sleep(map[int]time.Duration{0: 25, 3: 12, 5: 1}[want] * time.Hour)
		}
		s.heal("--archive", filepath.Join(s.dir, "missing", "a.jsonl")).wantCode(exitUsage)
	})
}

func TestEraseFindsHealsArchiveAndACancelsKey(t *testing.T) {
	inRedriveScene(t, emulator.Options{}, 0, func(s *redriveScene) {
		store, file := s.shareStore(), filepath.Join(s.dir, "expiring.jsonl")
		s.jobs.DeadLetter(emulator.Message{Body: orderOf(1, customer)})
		s.run("jobs", "cancel", "--queue", "jobs", "--yes", "order of "+customer).wantCode(exitTrouble)
		s.setRetention("86400")
		s.heal("--archive", file).wantStdout("Archived 1 ")
		s.run("erase", "--queue", "jobs", "--contains", customer, "--yes").wantCode(exitTrouble).wantStderr(file)
		s.ok("erase", "--queue", "jobs", "--contains", customer, "--file", file, "--yes")
		data, err := os.ReadFile(file)
		cancels, _ := jobsBoard(store).Cancels(s.t.Context())
		if err != nil || len(cancels) != 1 || strings.Contains(string(data)+cancels[0].Job, customer) {
			s.t.Errorf("%s and %+v are left: %v", data, cancels, err)
		}
	})
}
