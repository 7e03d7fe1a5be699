package cli

import (
	"slices"
	"testing"
	"time"

	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/redrive"
	"github.com/sqsward/sqsward/worker"
)

// behindBacklog starts a worker that needs two minutes to reach the dead letters, which are numbers.
func (s *redriveScene) behindBacklog(err error) {
	s.jobs.Send(slices.Repeat([]string{"other"}, 24)...)
	s.report(worker.Config{Concurrency: 2}, func(body string) error {
		if body == "other" {
			time.Sleep(10 * time.Second)
			return nil
		}
		return err
	})
}

func TestMessagesBehindABacklogAreWaitedFor(t *testing.T) {
	for verdict, err := range map[redrive.Verdict]error{redrive.Healthy: nil, redrive.Bounced: errRejected} {
		for _, canary := range []string{"0", "3"} {
			t.Run(string(verdict)+", canary "+canary, func(t *testing.T) {
				inRedriveScene(t, slowToCancel, 8, func(s *redriveScene) {
					s.behindBacklog(err)
					if result := wantVerdict(s.redrive("--canary", canary, "--settle", "10s", "--json"), verdict); result.Basis != redrive.BasisOutcomes {
						s.t.Errorf("result = %+v, want it to rest on outcomes", result)
					}
				})
			})
		}
	}
}

func TestReplayWaitsForACanaryBehindABacklog(t *testing.T) {
	inRedriveScene(t, slowToCancel, 8, func(s *redriveScene) {
		s.behindBacklog(nil)
		var replayed ops.Replayed
		s.replay("--canary", "3", "--settle", "10s", "--json").wantCode(exitDone).decode(&replayed)
		if replayed.Outcomes["succeeded"] != 8 {
			s.t.Errorf("outcomes = %v, want 8 succeeded", replayed.Outcomes)
		}
	})
}

func TestWaitBehindABacklogHasAnEnd(t *testing.T) {
	inRedriveScene(t, slowToCancel, 8, func(s *redriveScene) {
		s.jobs.Send(slices.Repeat([]string{"other"}, 500)...)
		s.report(worker.Config{Concurrency: 1}, taking(10*time.Second, nil))
		began := time.Now()
		wantVerdict(s.redrive("--settle", "5s", "--json"), redrive.Inconclusive)
		if took := time.Since(began); took < 150*time.Second || took > 4*time.Minute {
			s.t.Errorf("took %v, want about 30 times --settle", took)
		}
	})
}
