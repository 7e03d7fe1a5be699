package simulation

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/worker"
)

const (
	handlerTimeout = 20 * time.Second
	maxHold        = 2 * time.Minute
)

// process is one life of a worker.
type process struct {
	worker.Store
	place   int // in the fleet
	next    aws.HTTPClient
	crashed atomic.Bool
	running int // guarded by the world's lock
	cancel  context.CancelFunc
}

// Do cuts a crashed process off from SQS, which is all that SQS sees of a crash.
func (p *process) Do(r *http.Request) (*http.Response, error) {
	if p.crashed.Load() {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	return p.next.Do(r)
}

// Swap cuts it off from the store likewise.
func (p *process) Swap(ctx context.Context, key, old string, next worker.Item) (bool, error) {
	if p.crashed.Load() {
		return false, errors.New("crashed")
	}
	return p.Store.Swap(ctx, key, old, next)
}

// stepsAside reads the workers' log, and counts the times that one left its messages to the others.
type stepsAside struct{ atomic.Int64 }

func (s *stepsAside) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("failing on this worker only")) {
		s.Add(1)
	}
	return len(line), nil
}

// bury replaces a process that has died, unless it was already being replaced.
func (w *world) bury(p *process) {
	w.fleetMu.Lock()
	current := w.fleet[p.place] == p
	w.fleetMu.Unlock()
	if current {
		w.restart(p.place, true)
	}
}

// restart replaces the process at that place in the fleet, if there is one.
func (w *world) restart(place int, crash bool) {
	w.fleetMu.Lock()
	defer w.fleetMu.Unlock()
	if old := w.fleet[place]; old != nil {
		old.crashed.Store(crash || old.crashed.Load())
		old.cancel()
	}
	if !w.ended {
		w.fleet[place] = w.startProcess(place)
	}
}

func (w *world) startProcess(place int) *process {
	config := w.env.Unsigned()
	p := &process{Store: w.records, place: place, next: config.HTTPClient}
	var store worker.Store
	if w.store {
		store = p
	}
	config.HTTPClient = p
	consumer, err := worker.New(sqs.NewFromConfig(config), worker.Config{
		QueueURL:    w.queue.URL,
		Concurrency: w.concurrency,
		FIFOBatch:   w.fifoBatch,
		Timeout:     handlerTimeout,
		Breaker:     worker.Breaker{MaxHold: maxHold},
		Store:       store,
		Partition:   w.partition,
		Logger:      slog.New(slog.NewTextHandler(&w.stepsAside, &slog.HandlerOptions{Level: slog.LevelWarn})),
		Handler:     func(ctx context.Context, m *worker.Message) error { return w.handle(ctx, p, m) },
	})
	if err != nil {
		w.t.Fatal(err)
	}
	var ctx context.Context
	ctx, p.cancel = context.WithCancel(context.Background())
	w.processes.Go(func() {
		err := consumer.Run(ctx)
		if ctx.Err() == nil || (err != nil && !w.rough && !w.crashes && w.faultRate == 0) {
			w.t.Errorf("Run = %v; asked to stop: %v", err, ctx.Err() != nil)
		}
	})
	return p
}

func (w *world) partition(m *worker.Message) string {
	if n, _ := strconv.Atoi(string(m.Body)); w.tenantsKnown {
		return strconv.Itoa(w.messages[n].tenant)
	}
	return ""
}

// admit takes one of the downstream's places, unless it refuses the call.
func (w *world) admit(p *process, m message) bool {
	sick := w.refusing.covers(w.now()) && (w.sickTenant < 0 || w.sickTenant == m.tenant) && (w.sickWorker < 0 || w.sickWorker == p.place)
	if sick || m.nature == unwanted || rand.Float64() < w.refusalRate {
		return false
	}
	if w.inUse.Add(1) > int64(w.capacity) {
		w.inUse.Add(-1)
		return false
	}
	return true
}

func (w *world) handle(ctx context.Context, p *process, m *worker.Message) (err error) {
	n, _ := strconv.Atoi(string(m.Body))
	if p.crashed.Load() {
		return errors.New("crashed")
	}
	first := w.begin(ctx, p, n)
	err = errors.New("panicked")
	defer func() { w.end(p, n, err) }()

	plan := w.messages[n]
	if w.outage.covers(w.now()) {
		time.Sleep(time.Millisecond)
		return errOutage
	}
	if !w.admit(p, plan) {
		time.Sleep(time.Millisecond)
		return errRefused
	}
	defer w.inUse.Add(-1)
	if plan.nature == hanging {
		plan.duration = time.Hour
	}
	select {
	case <-time.After(plan.duration):
	case <-ctx.Done():
		return ctx.Err()
	}
	switch {
	case plan.nature == killer && !p.crashed.Swap(true):
		w.bury(p)
		return errors.New("crashed")
	case plan.nature == killer:
		return errors.New("crashed")
	case plan.nature == panicking:
		panic("simulated")
	case plan.nature == malformed:
		return errMalformed
	case plan.nature == poison, plan.nature == flaky && first:
		return errors.New("refused")
	}
	return nil
}

var (
	errOutage    = errors.New("downstream is out")
	errRefused   = worker.Throttled(errors.New("not now"), 0)
	errMalformed = worker.Permanent(errors.New("malformed"))
)
