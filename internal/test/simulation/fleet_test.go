package simulation

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/worker"
)

const handlerTimeout = 20 * time.Second

// process is one life of a worker.
type process struct {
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

func (w *world) startProcess() *process {
	config := w.env.AWSConfig()
	p := &process{next: config.HTTPClient}
	config.HTTPClient = p
	consumer, err := worker.New(sqs.NewFromConfig(config), worker.Config{
		QueueURL:    w.queue.URL,
		Concurrency: w.concurrency,
		FIFOBatch:   w.fifoBatch,
		Timeout:     handlerTimeout,
		Breaker:     worker.Breaker{MaxHold: 2 * time.Minute},
		Store:       w.records,
		Logger:      slog.New(slog.DiscardHandler),
		Handler:     func(ctx context.Context, m *worker.Message) error { return w.handle(ctx, p, m) },
	})
	if err != nil {
		w.t.Fatal(err)
	}
	var ctx context.Context
	ctx, p.cancel = context.WithCancel(context.Background())
	w.processes.Go(func() {
		err := consumer.Run(ctx)
		if ctx.Err() == nil || (err != nil && !w.rough && w.faultRate == 0) {
			w.t.Errorf("Run = %v; asked to stop: %v", err, ctx.Err() != nil)
		}
	})
	return p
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
	if plan.nature == hanging {
		plan.duration = time.Hour
	}
	select {
	case <-time.After(plan.duration):
	case <-ctx.Done():
		return ctx.Err()
	}
	switch {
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
	errMalformed = worker.Permanent(errors.New("malformed"))
)
