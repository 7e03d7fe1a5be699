package worker_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sqsward/sqsward/worker"
)

func withDeniedKey(t *testing.T, name string, test func(*testing.T, *rig)) {
	withRig(t, queueShape{name: name, maxReceives: 3}, func(t *testing.T, r *rig) {
		r.set("KmsMasterKeyId", "alias/jobs")
		r.env.DenyKey("alias/jobs", true)
		test(t, r)
	})
}

func TestDeniedKeyAllButStopsAFleetAndDeadLettersNothing(t *testing.T) {
	for _, name := range []string{"jobs", "jobs.fifo"} {
		withDeniedKey(t, name, func(t *testing.T, r *rig) {
			fleet := []*process{r.start(worker.Config{}), r.start(worker.Config{})}
			time.Sleep(time.Minute)
			r.SendN(30, "a", "b", "c")
			time.Sleep(time.Hour)
			want(t, "dead letters", r.DLQ.Len(), 0)
			wantAtLeast(t, "lines that name the permission", r.logged("allow kms:Decrypt"), len(fleet))
			wantAtMost(t, "failed polls", r.logged("cannot decrypt"), 8*len(fleet))
			for _, p := range fleet {
				want(t, "names the permission", strings.Contains(p.Status().WhyNotReady, "kms:Decrypt"), true)
				want(t, "stalled, which would bring restarts that each spend attempts", p.Status().WhyStalled, "")
			}

			r.env.DenyKey("alias/jobs", false)
			r.awaitEmpty(time.Hour)
			want(t, "runs", r.totalRuns(), 30)
			want(t, "lines on recovery", r.logged("can be decrypted again") > 0, true)
		})
	}
}

func TestDeniedKeyFailsAStartThatMeetsAMessage(t *testing.T) {
	withDeniedKey(t, "jobs", func(t *testing.T, r *rig) {
		r.Send("m")
		if err := r.start(worker.Config{}).wait(); err == nil || !strings.Contains(err.Error(), "allow kms:Decrypt") {
			t.Errorf("Run returned %v", err)
		}
	})
}
