package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/redrive"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/store/sqlite"
)

var (
	errServer   = worker.WithCause(errors.New("500"), "http-500")
	errRejected = worker.WithCause(worker.Permanent(errors.New("rejected")), "http-422")
)

// shareStore gives the store that later commands use.
func (s *redriveScene) shareStore() worker.Store {
	path := filepath.Join(s.dir, "shared.db")
	store, err := sqlite.Open(s.t.Context(), path)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = store.Close() })
	s.env = append(s.env, "SQSWARD_STORE_URL=sqlite:"+path, "USER=ada")
	return store
}

// report runs a worker on the shared store, and lets it reach the board.
func (s *redriveScene) report(cfg worker.Config, handle func(body string) error) {
	if cfg.Store == nil {
		cfg.Store = s.shareStore()
	}
	s.consume(cfg, handle)
	time.Sleep(2 * time.Second)
}

func taking(d time.Duration, err error) func(string) error {
	return func(string) error {
		time.Sleep(d)
		return err
	}
}

// slowGoodJobs fails the dead letters, which are numbers, or every second one.
func slowGoodJobs(halfFixed bool) func(string) error {
	return func(body string) error {
		if n, err := strconv.Atoi(body); err != nil {
			time.Sleep(15 * time.Second)
		} else if !halfFixed || n%2 == 0 {
			return errServer
		}
		return nil
	}
}

func TestFailuresThatTakeThePlaceOfGoodJobsAreNeverHealthy(t *testing.T) {
	for name, test := range map[string]struct {
		args      string
		halfFixed bool
	}{"all fail": {}, "canary": {args: "--canary 10"}, "half fixed": {halfFixed: true}} {
		for _, shared := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", store ", shared), func(t *testing.T) {
				inRedriveScene(t, slowToCancel, 20, func(s *redriveScene) {
					cfg := worker.Config{Concurrency: 50}
					if test.halfFixed {
						cfg.Retry = worker.Backoff{Base: 30 * time.Second}
					}
					if shared {
						cfg.Store = s.shareStore()
					} else {
						s.env = append(s.env, "SQSWARD_STORE_URL=none")
					}
					s.jobs.Send(slices.Repeat([]string{"good"}, 20)...)
					s.consume(cfg, slowGoodJobs(test.halfFixed))
					time.Sleep(2 * time.Second)
					run := s.redrive(strings.Fields(test.args + " --json")...)
					events := redriveEvents(run)
					result := events[len(events)-1].Result
					if result.Verdict == redrive.Healthy || (result.Basis == redrive.BasisOutcomes) != shared {
						s.t.Errorf("result = %+v", result)
					}
					if shared {
						run.wantCode(exitTrouble).wantStdout(`"name":"http-500"`)
					}
				})
			})
		}
	}
}

func TestOutcomesTellARedriveFromUnrelatedFailures(t *testing.T) {
	for verdict, err := range map[redrive.Verdict]error{redrive.Healthy: nil, redrive.Bounced: errRejected} {
		t.Run(string(verdict), func(t *testing.T) {
			inRedriveScene(t, slowToCancel, 20, func(s *redriveScene) {
				s.report(worker.Config{}, func(body string) error {
					if strings.HasPrefix(body, "unrelated") {
						return worker.Permanent(errors.New("another matter"))
					}
					return err
				})
				began, running := time.Now(), s.start(redriveStartArgs("--json")...)
				time.Sleep(2 * time.Second)
				for i := 0; !running.ended(); i++ {
					s.jobs.Send(fmt.Sprint("unrelated ", i))
					time.Sleep(time.Second)
				}
				result := wantVerdict(running.wait(), verdict)
				if result.Basis != redrive.BasisOutcomes || result.Succeeded+result.CameBack < 20 || time.Since(began) > 25*time.Second {
					s.t.Errorf("result = %+v after %v, want the outcomes of all 20, with no wait for --settle", result, time.Since(began))
				}
			})
		})
	}
}

func (j *job) ended() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

func TestOutcomesStopARedriveLongBeforeStaleCountsWould(t *testing.T) {
	stale := slowToCancel
	stale.CountLag = time.Minute
	for name, handle := range map[string]func(string) error{
		"rejected": taking(0, errRejected), "rejected slowly": taking(2*time.Second, errRejected), "500": taking(10*time.Millisecond, errServer),
	} {
		t.Run(name, func(t *testing.T) {
			inRedriveScene(t, stale, 600, func(s *redriveScene) {
				s.report(worker.Config{Concurrency: 200}, handle)
				s.redrive("--rate", "50").wantCode(exitTrouble).wantStdout("Failed again with: http-")
				time.Sleep(time.Minute)
				moved := 0
				for _, task := range s.tasks() {
					moved += task.Moved
				}
				s.t.Logf("moved %d", moved)
				if moved == 0 || moved >= 400 {
					s.t.Errorf("moved %d, want fewer than 400", moved)
				}
			})
		})
	}
}

func TestCanaryOfLongJobsIsWaitedFor(t *testing.T) {
	for verdict, err := range map[redrive.Verdict]error{redrive.Healthy: nil, redrive.Bounced: errRejected} {
		t.Run(string(verdict), func(t *testing.T) {
			inRedriveScene(t, slowToCancel, 12, func(s *redriveScene) {
				s.report(worker.Config{Timeout: time.Hour}, taking(4*time.Minute, err)) // no other wait is longer than 30 times --settle
				result := wantVerdict(s.redrive("--canary", "3", "--settle", "5s", "--json"), verdict)
				if want := map[redrive.Verdict]int{redrive.Healthy: 12, redrive.Bounced: 3}[verdict]; result.Moved != want {
					s.t.Errorf("moved %d, want %d", result.Moved, want)
				}
			})
		})
	}
}

func TestRefusedMessagesArePendingAndNotFailed(t *testing.T) {
	inRedriveScene(t, slowToCancel, 30, func(s *redriveScene) {
		opens := time.Now().Add(30 * time.Second)
		s.report(worker.Config{}, func(string) error {
			if time.Now().Before(opens) {
				return worker.Throttled(errors.New("429"), 0)
			}
			return nil
		})
		run := s.redrive("--json").wantCode(exitDone)
		if result := wantVerdict(run, redrive.Healthy); result.Succeeded != 30 {
			s.t.Errorf("result = %+v, want 30 succeeded", result)
		}
		events := redriveEvents(run)
		if slices.ContainsFunc(events, func(e redriveEvent) bool { return e.CameBack+e.Retrying > 0 }) ||
			!slices.ContainsFunc(events, func(e redriveEvent) bool { return e.Pending > 0 }) {
			s.t.Errorf("want some pending and none failed:\n%s", run.stdout)
		}
	})
}

func TestRampActsOnOutcomes(t *testing.T) {
	stale := slowToCancel
	stale.CountLag = time.Minute
	inRedriveScene(t, stale, 600, func(s *redriveScene) {
		s.report(worker.Config{Concurrency: 100}, taking(150*time.Millisecond, nil))
		began := time.Now()
		s.redrive("--rate", "5", "--ramp").wantCode(exitDone).wantStdout("Moved 600 of 600", "600 of the 600 succeeded")
		if tasks := s.tasks(); tasks[len(tasks)-1].Rate < 40 || time.Since(began) > time.Minute {
			s.t.Errorf("tasks %+v in %v, want 40 a second or more, and an end within a minute", tasks, time.Since(began))
		}
	})
}

func TestConsumerThatDoesNotReportLeavesTheVerdictToCounts(t *testing.T) {
	for verdict, err := range map[redrive.Verdict]error{redrive.Healthy: nil, redrive.Bounced: errRejected} {
		t.Run(string(verdict), func(t *testing.T) {
			inRedriveScene(t, slowToCancel, 200, func(s *redriveScene) {
				s.consume(worker.Config{Concurrency: 50}, taking(time.Second, err))
				s.report(worker.Config{Concurrency: 3}, taking(time.Second, nil))
				if result := wantVerdict(s.redrive("--settle", "5s", "--json"), verdict); result.Basis != redrive.BasisCounts {
					s.t.Errorf("result = %+v, want it to rest on counts", result)
				}
			})
		})
	}
}

func TestSuccessOfALookalikeDoesNotHideAFailure(t *testing.T) {
	inRedriveScene(t, slowToCancel, 0, func(s *redriveScene) {
		s.jobs.DeadLetter(slices.Repeat(emulatortest.Bodies("tick"), 5)...)
		var calls atomic.Int32
		s.report(worker.Config{}, func(string) error {
			if calls.Add(1)%2 == 0 {
				return errRejected
			}
			return nil
		})
		running := s.start(redriveStartArgs("--json")...)
		for !running.ended() {
			s.jobs.Send("tick")
			time.Sleep(time.Second)
		}
		wantVerdict(running.wait(), redrive.Bounced)
	})
}

func TestStrictFailsOnAnyVerdictButHealthy(t *testing.T) {
	inRedriveScene(t, emulator.Options{}, 20, func(s *redriveScene) {
		s.redrive("--strict").wantCode(exitTrouble).wantStdout("inconclusive, because nothing is consuming", "based on SQS's approximate counts")
		s.consumeFixed()
		s.jobs.DeadLetterN(20)
		time.Sleep(time.Minute)
		s.redrive("--strict").wantCode(exitDone).wantStdout("healthy")
		s.redrive("--strict", "--detach").wantCode(exitUsage)
	})
}

func TestStatusTellsOfTheCanaryAndTheTaskAsOne(t *testing.T) {
	inRedriveScene(t, slowToCancel, 22, func(s *redriveScene) {
		s.report(worker.Config{}, taking(0, nil))
		s.redrive("--canary", "5").wantCode(exitDone).wantStdout("Moved 22 of 22")
		s.ok("redrive", "status", "--queue", "jobs").wantStdout("healthy, moved 22 of 22 (5 as a canary")
		s.ok("status", "--queue", "jobs").wantStdout("healthy, moved 22 of 22")
	})
}

func TestRedriveIsSeenAndCancelledBetweenItsTasks(t *testing.T) {
	inRedriveScene(t, slowToCancel, 500, func(s *redriveScene) {
		running := s.start(redriveStartArgs("--max-backlog", "50")...)
		time.Sleep(20 * time.Second)
		s.wantTasks("CANCELLED")
		s.ok("redrive", "status", "--queue", "jobs").wantStdout("running (paused)")
		s.redrive().wantCode(exitFailed).wantStderr("is already running", "redrive cancel")
		s.redrive("--detach").wantCode(exitFailed).wantStderr("is already running")
		s.run("dlq", "replay", "--queue", "jobs", "--yes").wantCode(exitFailed).wantStderr("a redrive is running")

		left := s.jobs.DLQ.Len()
		s.ok("redrive", "cancel", "--queue", "jobs").wantStdout(fmt.Sprintf("cancelled, with %d of 500 moved", 500-left))
		s.consumeFixed()
		running.wait().wantCode(exitTrouble).wantStdout("cancelled by another command")
		time.Sleep(time.Minute)
		s.wantDepths(left, 0)
		s.redrive().wantCode(exitDone)
	})
}

func TestKilledRedriveIsShownAsAbandonedAndCanBeContinued(t *testing.T) {
	inRedriveScene(t, slowToCancel, 474, func(s *redriveScene) {
		// This is all that a command leaves behind if it is killed between two tasks.
		err := board.On(s.shareStore(), emulator.Account+"/jobs-dlq").ChangeRedrive(s.t.Context(), func(r *board.Redrive) bool {
			*r = board.Redrive{ID: "killed", Started: time.Now(), At: time.Now(), ToMove: 500, Moved: 26, Hold: "ramp"}
			return true
		})
		if err != nil {
			s.t.Fatal(err)
		}
		time.Sleep(board.AbandonedAfter)
		s.ok("redrive", "status", "--queue", "jobs").wantStdout("abandoned, moved 26 of 500", "sqsward redrive start --queue jobs")
		s.ok("status", "--queue", "jobs").wantStdout("abandoned")
		s.consumeFixed()
		s.redrive("--rate", "100").wantCode(exitDone)
		s.ok("redrive", "status", "--queue", "jobs").wantStdout("healthy, moved 474 of 474")
	})
}

func TestAbandonedRedriveCountsWhatItsTaskWentOnToMove(t *testing.T) {
	inRedriveScene(t, slowToCancel, 500, func(s *redriveScene) {
		b := board.On(s.shareStore(), emulator.Account+"/jobs-dlq")
		s.report(worker.Config{}, taking(0, nil))
		running := s.start(redriveStartArgs("--rate", "2", "--canary", "5")...)
		time.Sleep(20 * time.Second)
		last, err := b.Redrive(s.t.Context())
		if err != nil || last.TaskStarted.IsZero() || last.BeforeTask != 5 {
			s.t.Fatalf("state %+v, %v", last, err)
		}
		// The command goes on for a minute, and then its state is put back as a kill would have left it.
		time.Sleep(time.Minute)
		s.ok("redrive", "cancel", "--queue", "jobs")
		running.wait()
		if err := b.ChangeRedrive(s.t.Context(), func(r *board.Redrive) bool { *r = *last; return true }); err != nil {
			s.t.Fatal(err)
		}
		moved := fmt.Sprintf("%d of 500", 500-s.jobs.DLQ.Len())
		s.ok("redrive", "status", "--queue", "jobs").wantStdout("abandoned, moved " + moved)
		s.ok("status", "--queue", "jobs").wantStdout("abandoned, moved " + moved)
		s.ok("redrive", "cancel", "--queue", "jobs").wantStdout(moved + " moved")
		s.ok("status", "--queue", "jobs").wantStdout("inconclusive, moved " + moved)
	})
}

func TestYoungFIFOLettersAreNotDroppedAsDuplicates(t *testing.T) {
	for args, want := range map[string]string{"--strict": "by sending copies", "--detach": "no guard"} {
		t.Run(args, func(t *testing.T) {
			inRedriveScene(t, emulator.Options{}, 0, func(s *redriveScene) {
				s.jobs = s.emu.Queue("jobs.fifo", emulatortest.QueueOptions{MaxReceives: 2})
				// A task's copy takes the dead letter's id as its deduplication id.
				for _, id := range s.jobs.DeadLetterN(3, "a", "b", "c") {
					in := &sqs.SendMessageInput{QueueUrl: &s.jobs.URL, MessageBody: aws.String("earlier"), MessageGroupId: &id, MessageDeduplicationId: &id}
					if _, err := s.emu.SQS.SendMessage(s.t.Context(), in); err != nil {
						s.t.Fatal(err)
					}
				}
				s.report(worker.Config{}, taking(0, nil))
				s.ok("redrive", "start", "--queue", "jobs.fifo", "--yes", args).wantStdout(want)
				time.Sleep(5 * time.Second)
				if s.wantDepths(0, 0); s.calls() != 6 {
					s.t.Errorf("handled %v, want the three letters too", s.handled)
				}
			})
		})
	}
}
