package ecs

import (
	"testing"
	"time"
)

var longJobs = Limits{Timeout: 2 * time.Hour, Drain: 110 * time.Second}

// closedWithin counts the seconds of the next d in which the task takes no job.
func (k *task) closedWithin(d time.Duration) (total time.Duration) {
	for range d / time.Second {
		if k.whyClosed() != "" {
			total += time.Second
		}
		time.Sleep(time.Second)
	}
	return total
}

func TestAJobIsCoveredToItsEndThoughEveryRenewalIsRefused(t *testing.T) {
	taskTestWith(t, longJobs, func(t *testing.T, k *task) {
		go k.work(t.Context(), longJobs.Timeout, 0)
		time.Sleep(time.Second)
		k.refuse(blocked)
		if total, _ := k.unprotected(longJobs.Timeout - time.Second); total > 0 || k.whyClosed() != whileBlocked {
			t.Errorf("unprotected for %v; intake is closed for %q", total, k.whyClosed())
		}
		time.Sleep(longestRetry + time.Second)
		if total, _ := k.unprotected(10 * time.Minute); total < 10*time.Minute || k.jobs.running.Load() > 0 {
			t.Errorf("after its job the task could be replaced for only %v, and runs %d jobs", total, k.jobs.running.Load())
		}
		k.refuse("")
		time.Sleep(longestRetry + 2*time.Second)
		if !k.protected() || k.jobs.running.Load() != 1 {
			t.Errorf("the task did not go back to work after the deployment:\n%s", &k.log)
		}
	})
}

func TestAtTheLimitLongJobsFinishProtectedAndThenTheTaskRests(t *testing.T) {
	taskTestWith(t, longJobs, func(t *testing.T, k *task) {
		go k.work(t.Context(), 17*time.Minute, 0)
		go k.work(t.Context(), 50*time.Minute, 0)
		var rests int
		var run time.Duration
		for range 3 * time.Hour / time.Second {
			time.Sleep(time.Second)
			if k.protected() {
				run = 0
				continue
			}
			run += time.Second
			if run == rest-time.Second {
				rests++
			}
			if k.jobs.running.Load() > 0 {
				t.Fatalf("a job runs unprotected:\n%s", &k.log)
			}
		}
		if rests != 3 {
			t.Errorf("%d rests in three hours, want one after each 50 minutes", rests)
		}
	})
}

func TestATaskWhoseJobsProveShortWorksOnThroughItsRest(t *testing.T) {
	taskTestWith(t, longJobs, func(t *testing.T, k *task) {
		go k.work(t.Context(), 700*time.Millisecond, 0)
		if closed := k.closedWithin(k.limit + 10*time.Second); closed > 3*time.Second || k.protected() || k.whyClosed() != "" {
			t.Errorf("closed for %v; protected %v", closed, k.protected())
		}
	})
}

func TestAnAgentThatFailsForAnotherReasonDoesNotStopTheWork(t *testing.T) {
	for _, answer := range []string{`{"error":{"Code":"AccessDeniedException"}}`, hang} {
		taskTestWith(t, longJobs, func(t *testing.T, k *task) {
			k.refuse(answer)
			go k.work(t.Context(), 20*time.Minute, 0)
			if closed := k.closedWithin(2 * time.Hour); closed > 0 {
				t.Errorf("%s: closed for %v", answer, closed)
			}
		})
	}
}
