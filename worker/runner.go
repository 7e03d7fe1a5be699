package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/worker/internal/runenv"
)

// Reasons for ending a handler's context early, as context.Cause gives them.
var (
	errLeaseLost = WithCause(errors.New("the message's visibility timeout could not be extended, so another worker may have received it"), "lease-lost")
	errClaimLost = WithCause(errors.New("the claim on the idempotency key was lost, so another worker may have it"), "claim-lost")
	errShutdown  = WithCause(errors.New("the worker stopped before the message was finished"), "shutdown")
)

// maxPartitionKey is twice as long as a group id can be.
const maxPartitionKey = 256

// runner does a job's work. Unlike the engine, it is shared by every slot.
type runner struct {
	base                context.Context // has the values of Run's context, but does not end with it
	prepare             Handler
	handler             Handler
	timeout             time.Duration
	classifier          classifier
	redactor            failure.Redactor
	health              healthCheck
	keyOf               func(*Message) string // nil if there are no partitions
	log                 *slog.Logger
	capacity, batchSize int                           // how many messages may run at once, and in one batch
	draining            chan struct{}                 // closed when a stop begins
	emit                func(Event)                   // hands an event to the engine
	records             *records                      // nil without a store
	claims              *claims                       // nil without idempotency
	cancels             atomic.Pointer[board.Cancels] // those in force
}

func newRunner(ctx, calls context.Context, config Config, queue queueinfo.Address, log *slog.Logger) *runner {
	r := &runner{
		prepare:    config.Prepare,
		handler:    config.Handler,
		timeout:    config.Timeout,
		classifier: classifier{override: config.Classify, fallback: config.DefaultClass, noRefusals: config.Throttle.Disabled, patient: config.Retry.Patience > 0},
		keyOf:      config.Partition,
		log:        log,
		capacity:   config.Concurrency * max(config.Batch.Size, 1),
		batchSize:  config.Batch.Size,
		draining:   make(chan struct{}),
		redactor:   failure.Redactor{Patterns: config.Redact},
	}
	r.base = context.WithValue(context.WithoutCancel(ctx), classifierKey{}, r.classifier)
	if r.keyOf == nil && !queue.FIFO() && !config.Throttle.Disabled && config.Batch.Size == 0 {
		r.keyOf = func(m *Message) string { return m.GroupID }
	}
	if !config.Breaker.Disabled {
		r.health.ctx, r.health.check = calls, config.Breaker.Health
	}
	if config.Store != nil {
		r.records = newRecords(config.Store, config.Release)
	}
	if config.Idempotency.Key != nil {
		r.claims = newClaims(calls, config, queue, log)
		r.base = r.withRunEnv()
	}
	return r
}

func (r *runner) run(slot context.Context, j *job) {
	began := time.Now()
	defer func() { j.duration = time.Since(began) }()
	j.note = goexitNote // stands if nothing below returns

	defer r.markRunning(slot, j)()
	ctx, cancel := context.WithTimeout(context.WithValue(slot, jobKey{}, j), r.timeout)
	defer cancel()
	err := protect(func() error { return r.process(ctx, &j.message) })
	switch {
	case err == nil:
		j.result, j.note = succeeded, failure.Note{}
	case errors.Is(err, errKeyDone):
		j.result = repeated
	case errors.Is(err, errKeyBusy):
		j.result = postponed
	case r.endCancelled(j, err):
	case slot.Err() != nil && !errors.Is(context.Cause(ctx), context.DeadlineExceeded): // whichever came first is the cause
		j.result, j.note = interrupted, r.cutShort(context.Cause(slot), err, &j.message)
	case errors.Is(err, errClaimLost):
		j.result, j.note = interrupted, r.cutShort(errClaimLost, err, &j.message)
	default:
		j.note = r.diagnose(ctx, err, &j.message)
		j.unhealthy = !j.note.Refused && mayBeOutage(j.note) && r.health.fails(slot)
	}
}

// sort gives each message its partition and its cost. It runs the user's code.
func (r *runner) sort(messages []*delivery, limits *limits) (panicked error) {
	if r.keyOf == nil && limits == nil {
		return nil
	}
	var shown Message // a copy, so that the user's code cannot replace a field
	for _, m := range messages {
		if shown = m.Message; r.keyOf != nil {
			panicked = cmp.Or(panicked, protect(func() error {
				m.in.Partition = failure.Cap(r.keyOf(&shown), maxPartitionKey)
				return nil
			}))
		}
		m.ticket, m.unpriced = limits.price(&shown, m.in.Partition)
	}
	return panicked
}

func (r *runner) process(ctx context.Context, m *Message) error {
	body, attributes := m.Body, m.Attributes
	if r.prepare != nil {
		if err := r.prepare(ctx, m); err != nil {
			return &failure.Note{Err: err, Invalid: true}
		}
	}
	if r.claims != nil {
		run := &runenv.Run{Content: func() string { return contentOf(body, attributes) }}
		return r.claims.guard(runenv.WithRun(ctx, run), m, r.handle)
	}
	return r.handle(ctx, m)
}

// diagnose classes an error and turns it into text that is safe to keep. That
// runs the user's code, in Classify and in Error methods, so it may panic too.
func (r *runner) diagnose(ctx context.Context, err error, m *Message) (note failure.Note) {
	describe := func(c classifier) error {
		if ctx.Err() != nil && timeoutExplains(err) {
			err = timedOut(fmt.Errorf("no result within %v: %w", r.timeout, err))
		}
		note = r.redact(c.diagnose(err), m.Body)
		return nil
	}
	if panicked := protect(func() error { return describe(r.classifier) }); panicked != nil {
		note = r.redact(failure.Notes(panicked), m.Body)
	}
	return note
}

func (r *runner) redact(note failure.Note, body []byte) failure.Note {
	clean := func(text string, limit int) string {
		// A wide first cut bounds the work without splitting a secret that the second would show.
		return failure.Cap(r.redactor.Clean(failure.Cap(text, 4*limit), body), limit)
	}
	text := clean(note.Err.Error(), failure.MaxError)
	note.Err = errors.New(text)
	note.Detail = clean(note.Detail, failure.MaxDetail)
	if note.Cause = failure.Tidy(note.Cause); note.Cause == "" {
		note.Cause = failure.Fold(text)
	}
	stuck := note.Stuck
	note.Stuck = nil
	for _, s := range stuck {
		note.Stuck = append(note.Stuck, failure.Stuck{Step: s.Step, Err: errors.New(clean(s.Err.Error(), failure.MaxError))})
	}
	return note
}

// cutShort describes an interrupted run: why it was ended, and how far it had got.
func (r *runner) cutShort(why, err error, m *Message) failure.Note {
	note, progress := interruption(why), failure.Notes(err)
	note.Step, note.Checkpoint, note.Stuck, note.TraceID = progress.Step, progress.Checkpoint, progress.Stuck, progress.TraceID
	return r.redact(note, m.Body)
}

func interruption(why error) failure.Note {
	note := failure.Notes(why)
	note.Class = string(ClassTransient)
	return note
}

var goexitNote = failure.Note{Err: errors.New("the handler called runtime.Goexit"), Class: string(ClassDefect), Cause: "panic"}

// protect turns a panic into a defect.
func protect(call func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &failure.Note{Err: fmt.Errorf("panic: %v", value), Class: string(ClassDefect), Cause: "panic", Detail: string(debug.Stack())}
		}
	}()
	return call()
}
