package alarms

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/worker"
)

// scene is two workers on their default settings, with the default alarms.
type scene struct {
	queue    string
	backlog  int           // messages at the start
	every    time.Duration // and then one at each such interval, if it is set
	lifetime time.Duration // of a worker before a deployment replaces it, if it is set
	job      time.Duration
	result   error
}

// firstAlert gives how long it takes for anybody to be notified, or zero if that is over limit.
func (s scene) firstAlert(t *testing.T, limit time.Duration) (after time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		env := emulatortest.Start(t, emulator.Options{})
		q := env.Queue(s.queue, emulatortest.QueueOptions{MaxReceives: 5})
		if _, err := New(env.AWSConfig()).Apply(t.Context(), Config{Queue: q.Name, DLQ: q.DLQ.Name}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(5*time.Minute + 20*time.Second)
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		for i := range 2 {
			running.Go(func() { s.work(ctx, t, sqs.NewFromConfig(env.Unsigned()), q.URL, i) })
		}
		q.SendN(s.backlog)
		for waited := time.Second; waited <= limit && after == 0; waited += time.Second {
			if time.Sleep(time.Second); s.every > 0 && waited%s.every == 0 {
				q.SendN(1)
			}
			if len(env.Published()) > 0 {
				after = waited
			}
		}
		if q.DLQ.Len() > 0 {
			t.Error("a dead letter may have set off the alarm")
		}
		stop()
		running.Wait()
	})
	return after
}

func (s scene) work(ctx context.Context, t *testing.T, client *sqs.Client, url string, number int) {
	handle := func(ctx context.Context, _ *worker.Message) error {
		select {
		case <-time.After(s.job):
			return s.result
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for life := s.lifetime + time.Duration(number)*time.Minute; ctx.Err() == nil; life = s.lifetime {
		if s.lifetime == 0 {
			life = day
		}
		until, cancel := context.WithTimeout(ctx, life)
		w, err := worker.New(client, worker.Config{QueueURL: url, Handler: handle, Logger: slog.New(slog.DiscardHandler)})
		if err == nil {
			err = w.Run(until)
		}
		if cancel(); err != nil && ctx.Err() == nil {
			t.Error(err)
			return
		}
	}
}

func TestATotalOutageAlertsWithinTwentyMinutes(t *testing.T) {
	failed, refused := errors.New("500"), worker.Throttled(errors.New("503"), 0)
	const trickle, deployments = 20 * time.Second, 7 * time.Minute
	scenes := map[string]scene{
		"one message fails":                  {queue: "jobs", backlog: 1, result: failed},
		"one message hangs":                  {queue: "jobs", backlog: 1, job: day},
		"one FIFO message finds no listener": {queue: "jobs.fifo", backlog: 1, result: syscall.ECONNREFUSED},
		"one message, with deployments":      {queue: "jobs", backlog: 1, result: refused, lifetime: deployments},
		"a trickle is refused":               {queue: "jobs", backlog: 1, result: refused, every: trickle},
		"a trickle fails, with deployments":  {queue: "jobs", backlog: 1, result: failed, every: trickle, lifetime: deployments},
		"more fail than workers hold":        {queue: "jobs", backlog: 4500, result: failed},
	}
	for name, s := range scenes {
		if testing.Short() && name != "one message fails" {
			continue
		}
		if s.firstAlert(t, 20*time.Minute) == 0 {
			t.Errorf("%s: no alert", name)
		}
	}
}

func TestHealthySlowJobsAlertNobody(t *testing.T) {
	for _, every := range []time.Duration{time.Minute, 4 * time.Minute} {
		if after := (scene{queue: "jobs", backlog: 1, every: every, job: 290 * time.Second}).firstAlert(t, 40*time.Minute); after > 0 {
			t.Errorf("with a job every %v: an alert after %v", every, after)
		}
	}
}
