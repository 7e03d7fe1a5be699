package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqsward/sqsward/internal/emulator"
)

const (
	// stall bounds every wait for a consumer to make progress.
	stall = 90 * time.Second
	// How often a wait looks. Many trials wait at once, so most look seldom.
	finely, coarsely = time.Millisecond, 20 * time.Millisecond
)

// trial is one consumer's turn at one workload.
type trial struct {
	pace
	profileDir string
	workload   workload
	consumer   consumer
	scratch    string
}

// queueSpec is the source queue. Zero is a standard one with 30 s and five receives.
type queueSpec struct {
	visibilitySeconds, maxReceives int
	groups, run                    int // messages take this many group ids in turn, so many at a time
	fifo, fair                     bool
}

// rig is the world of one trial: a new emulator, its queues and the handlers.
// Whatever goes wrong aborts it, which ends every wait and becomes the trial's error.
type rig struct {
	trial
	emu                   *emulator.Emulator
	endpoint, source, dlq string
	dir                   string   // for the trial's files
	env                   []string // for the consumer
	abort                 context.CancelCauseFunc
	background            sync.WaitGroup
	calls, handled        atomic.Int64 // of the handlers: all, and those that got 200

	mu   sync.Mutex // keeps sent in step with the queue
	sent int
}

func (t trial) run(ctx context.Context) (outcome, error) {
	dir, err := os.MkdirTemp(t.scratch, "trial-")
	if err != nil {
		return outcome{}, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	ctx, abort := context.WithCancelCause(ctx)
	r := &rig{trial: t, dir: dir, emu: emulator.New(emulator.Options{Latency: roundTrip, FairQueues: t.workload.queue.fair}), abort: abort}
	defer r.emu.Close()
	defer r.background.Wait()
	defer abort(nil)

	if err := r.createQueues(); err != nil {
		return outcome{}, err
	}
	r.endpoint = r.serve(ctx, r.emu)
	got := t.workload.measure(ctx, r)
	return got, context.Cause(ctx)
}

func (r *rig) createQueues() error {
	spec, attributes := r.workload.queue, map[string]string{}
	if slices.Contains(counting, r.consumer.name) {
		spec = cmp.Or(r.workload.countingQueue, spec)
	}
	r.source, r.dlq = "jobs", "jobs-dlq"
	if spec.fifo {
		r.source, r.dlq, attributes["FifoQueue"] = "jobs.fifo", "jobs-dlq.fifo", "true"
		// High-throughput mode, or the quota of 300 calls a second would be all that is measured.
		attributes["DeduplicationScope"], attributes["FifoThroughputLimit"] = "messageGroup", "perMessageGroupId"
	}
	if err := r.emu.CreateQueue(r.dlq, attributes); err != nil {
		return err
	}
	attributes["VisibilityTimeout"] = strconv.Itoa(cmp.Or(spec.visibilitySeconds, 30))
	attributes["RedrivePolicy"] = fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":%d}`, emulator.QueueARN(r.dlq), cmp.Or(spec.maxReceives, 5))
	return r.emu.CreateQueue(r.source, attributes)
}

// send adds messages, numbered from one over the whole trial. A failure ends the trial.
func (r *rig) send(count int, body func(id int) string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	messages := make([]emulator.Message, count)
	for i := range messages {
		r.sent++
		messages[i].Body = body(r.sent)
		if q := r.workload.queue; q.groups > 0 {
			messages[i].GroupID = strconv.Itoa((r.sent - 1) / cmp.Or(q.run, 1) % q.groups)
		}
		if r.workload.queue.fifo {
			messages[i].DeduplicationID = strconv.Itoa(r.sent)
		}
	}
	if _, err := r.emu.Send(r.source, messages...); err != nil {
		r.abort(err)
	}
}

// done counts the messages that were handled and deleted. A consumer that
// deletes more than was handled ends the trial, unless its handler is out of sight.
func (r *rig) done() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	// In this order, a message that moves between the two readings is never taken for deleted.
	deleted := r.sent - r.waiting() - r.dead()
	if handled := int(r.handled.Load()); deleted > handled && !r.workload.inProcess {
		r.abort(fmt.Errorf("%d messages were deleted, but only %d handled", deleted, handled))
	}
	return deleted
}

func (r *rig) waiting() int { return r.emu.Stats(r.source).Total() }
func (r *rig) dead() int    { return r.emu.Stats(r.dlq).Total() }
func (r *rig) polls() int   { return r.emu.Stats(r.source).OpenPolls }

func (r *rig) sqsCalls() (total int) {
	for _, count := range r.emu.Calls() {
		total += count
	}
	return total
}

// call is one request to the handler.
type call struct {
	number int64 // within the trial, from one
	id     int   // of the message
	bad    bool
}

// behaviour plays the application, and returns the HTTP status.
type behaviour func(call) int

func succeedAfter(delay time.Duration) behaviour {
	return func(call) int {
		time.Sleep(delay)
		return http.StatusOK
	}
}

// launch serves a handler, unless it is in the consumer, and starts a consumer for it.
func (r *rig) launch(ctx context.Context, concurrency int, respond behaviour, env ...string) process {
	url := ""
	if !r.workload.inProcess {
		url = r.serve(ctx, r.handler(concurrency, respond)) + "/jobs"
	}
	p, err := r.start(ctx, url, concurrency, env...)
	if err != nil {
		r.abort(err)
		return process{stop: func() {}}
	}
	return p
}

func (r *rig) handler(concurrency int, respond behaviour) http.HandlerFunc {
	var running atomic.Int64
	return func(w http.ResponseWriter, req *http.Request) {
		defer running.Add(-1)
		if running.Add(1) > int64(concurrency) {
			r.abort(fmt.Errorf("the consumer made more than %d calls at once", concurrency))
		}
		var buffer [headBytes]byte
		n, _ := io.ReadFull(req.Body, buffer[:])
		id, bad, ok := readHead(buffer[:n])
		if !ok {
			r.abort(fmt.Errorf("the handler got a body that was never sent, starting %q", string(buffer[:n])))
			return
		}
		status := respond(call{r.calls.Add(1), id, bad})
		if status == http.StatusOK {
			r.handled.Add(1)
		}
		w.WriteHeader(status)
	}
}

// every calls f at each interval until ctx ends.
func (r *rig) every(ctx context.Context, interval time.Duration, f func()) {
	r.background.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				f()
			case <-ctx.Done():
				return
			}
		}
	})
}

// await ends the trial if what it waits for does not come.
func (r *rig) await(ctx context.Context, what string, ready func() bool) {
	if !within(ctx, stall, coarsely, ready) {
		r.abort(fmt.Errorf("waited %s for %s", stall, what))
	}
}

func within(ctx context.Context, limit, step time.Duration, ready func() bool) bool {
	for deadline := time.Now().Add(limit); !ready(); time.Sleep(step) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
