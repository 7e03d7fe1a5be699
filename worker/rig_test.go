package worker_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/test/storetest"
	"github.com/sqsward/sqsward/worker"
)

const roundTrip = 20 * time.Millisecond

var (
	errBusy         = &failure.Note{Err: errors.New("answered 503"), Class: "transient", Cause: "http-503"}
	errUnauthorized = &failure.Note{Err: errors.New("answered 401"), Class: "permanent", Cause: "http-401", Deployment: true}
	errMalformed    = worker.WithCause(worker.Permanent(errors.New("answered 400")), "http-400")
)

// These tests make much garbage and keep little, so collecting less often saves time.
func TestMain(m *testing.M) {
	debug.SetGCPercent(400)
	m.Run()
}

// rig is a queue on virtual time, and a note of all that its workers did.
type rig struct {
	*emulatortest.Queue
	t     *testing.T
	env   *emulatortest.Env
	began time.Time
	// byCount starts workers with no patience, for tests that are not about it.
	byCount bool

	mu     sync.Mutex
	runs   map[string][]time.Duration // when each body was run
	events []worker.Event
	log    bytes.Buffer
}

type queueShape struct {
	name        string
	visibility  time.Duration
	maxReceives int // 0 means 5, and -1 no redrive policy
	attributes  map[string]string
}

func withRig(t *testing.T, shape queueShape, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		env := emulatortest.Start(t, emulator.Options{Latency: roundTrip})
		queue := env.Queue(cmp.Or(shape.name, "jobs"), emulatortest.QueueOptions{Visibility: shape.visibility, MaxReceives: cmp.Or(shape.maxReceives, 5), Attributes: shape.attributes})
		test(t, &rig{Queue: queue, t: t, env: env, began: time.Now(), runs: map[string][]time.Duration{}})
	})
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) elapsed() time.Duration { return time.Since(r.began) }

// process is a running worker.
type process struct {
	*worker.Worker
	cancel context.CancelFunc
	wait   func() error
}

func (p *process) stop() error {
	p.cancel()
	return p.wait()
}

func (r *rig) start(config worker.Config) *process {
	return r.startOn(sqs.NewFromConfig(r.env.Unsigned()), config)
}

func (r *rig) startOn(client *sqs.Client, config worker.Config) *process {
	r.t.Helper()
	handler := config.Handler
	config.QueueURL = cmp.Or(config.QueueURL, r.URL)
	if r.byCount {
		config.Retry.Patience = worker.NoPatience
	}
	if config.Store != nil {
		config.Store = storetest.ForWorker(r.t, config.Store)
	}
	config.Logger = slog.New(slog.NewTextHandler(r, nil))
	config.Handler = func(ctx context.Context, m *worker.Message) error {
		r.mu.Lock()
		r.runs[string(m.Body)] = append(r.runs[string(m.Body)], r.elapsed())
		r.mu.Unlock()
		if handler == nil {
			return nil
		}
		return handler(ctx, m)
	}
	config.OnEvent = func(event worker.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, event)
	}
	w, err := worker.New(client, config)
	if err != nil {
		r.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- w.Run(ctx) }()
	p := &process{Worker: w, cancel: cancel, wait: sync.OnceValue(func() error { return <-done })}
	r.t.Cleanup(func() { _ = p.stop() })
	return p
}

// await fails the test unless done comes true within limit.
func (r *rig) await(limit time.Duration, what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(limit); !done(); time.Sleep(min(limit/50, 100*time.Millisecond)) {
		if time.Now().After(deadline) {
			r.t.Fatalf("%s: not within %v; queue %+v\n%s", what, limit, r.Stats(), r.logTail())
		}
	}
}

func (r *rig) awaitEmpty(limit time.Duration) {
	r.t.Helper()
	r.await(limit, "queue empty", func() bool { return r.Len() == 0 })
}

func (r *rig) logTail() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()[max(0, r.log.Len()-3000):]
}

func (r *rig) logged(text string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Count(r.log.String(), text)
}

func (r *rig) runsOf(body string) []time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.runs[body]
}

func (r *rig) totalRuns() (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, runs := range r.runs {
		n += len(runs)
	}
	return n
}

func (r *rig) eventsOf(kind worker.EventKind) (events []worker.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, event := range r.events {
		if event.Kind == kind {
			events = append(events, event)
		}
	}
	return events
}

func (r *rig) sendMany(n int, body string) {
	for i := range n {
		r.Send(body + "-" + strconv.Itoa(i))
	}
}

// failCalls gives every call of the named operations a fault.
func (r *rig) failCalls(fault emulator.Fault, operations ...string) {
	r.env.SetFaults(func(call emulator.Call) emulator.Fault {
		if slices.Contains(operations, call.Operation) {
			return fault
		}
		return emulator.Fault{}
	})
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func wantAtMost[T cmp.Ordered](t *testing.T, what string, got, limit T) {
	t.Helper()
	if got > limit {
		t.Errorf("%s = %v, want at most %v", what, got, limit)
	}
}

func wantAtLeast[T cmp.Ordered](t *testing.T, what string, got, limit T) {
	t.Helper()
	if got < limit {
		t.Errorf("%s = %v, want at least %v", what, got, limit)
	}
}

// takes is a handler that succeeds after d.
func takes(d time.Duration) worker.Handler {
	return func(ctx context.Context, _ *worker.Message) error { return toil(ctx, d) }
}

func toil(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func fails(err error) worker.Handler {
	return func(context.Context, *worker.Message) error { return err }
}

func is(m *worker.Message, kind string) bool { return bytes.HasPrefix(m.Body, []byte(kind)) }

// skipIfShort is for a long run of paths that shorter tests take too. The race detector would take minutes over it.
func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it is long")
	}
}
