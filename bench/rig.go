package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqsward/sqsward/bench/internal/leanhttp"
	"github.com/sqsward/sqsward/internal/emulator"
)

// patience bounds every wait for a consumer to make progress.
const patience = 2 * time.Minute

// trial is one consumer's turn at one workload.
type trial struct {
	options
	workload workload
	consumer consumer
	scratch  string
}

// queueSpec is the source queue. Zero is a standard one with 30 s and five receives.
type queueSpec struct{ visibilitySeconds, maxReceives, fifoGroups int }

// rig is the world of one trial: a new emulator, its queues and the handlers.
type rig struct {
	trial
	emu                   *emulator.Emulator
	endpoint, source, dlq string
	abort                 context.CancelCauseFunc
	background            sync.WaitGroup
	calls, handled        atomic.Int64 // of the handlers: all, and those that got 200

	mu   sync.Mutex // keeps sent in step with the queue
	sent int
}

func (t trial) run(ctx context.Context) (outcome, error) {
	runtime.GC() // so that the last trial's garbage is not charged to this one
	ctx, abort := context.WithCancelCause(ctx)
	r := &rig{trial: t, emu: emulator.New(emulator.Options{Latency: roundTrip}), abort: abort}
	defer r.emu.Close()
	defer r.background.Wait()
	defer abort(nil)

	if err := r.createQueues(); err != nil {
		return outcome{}, err
	}
	var err error
	if r.endpoint, err = leanhttp.Serve(ctx, r.emu, "X-Amz-Target"); err != nil {
		return outcome{}, err
	}
	got, err := t.workload.measure(ctx, r)
	return got, cmp.Or(context.Cause(ctx), err)
}

func (r *rig) createQueues() error {
	spec, attributes := r.workload.queue, map[string]string{}
	r.source, r.dlq = "jobs", "jobs-dlq"
	if spec.fifoGroups > 0 {
		r.source, r.dlq, attributes["FifoQueue"] = "jobs.fifo", "jobs-dlq.fifo", "true"
		// High-throughput mode, or the queue's 300 calls a second would be all that is measured.
		attributes["DeduplicationScope"], attributes["FifoThroughputLimit"] = "messageGroup", "perMessageGroupId"
	}
	if err := r.emu.CreateQueue(r.dlq, attributes); err != nil {
		return err
	}
	attributes["VisibilityTimeout"] = strconv.Itoa(cmp.Or(spec.visibilitySeconds, 30))
	attributes["RedrivePolicy"] = fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":%d}`, emulator.QueueARN(r.dlq), cmp.Or(spec.maxReceives, 5))
	return r.emu.CreateQueue(r.source, attributes)
}

const (
	goodPrefix = `{"valid":true, `
	badPrefix  = `{"valid":false,`
)

// newBody makes a JSON object of exactly size bytes, with a few quotes for SQS to escape.
func newBody(prefix string, id, size int) string {
	head := fmt.Sprintf(`%s"id":"order-%d","customer":{"name":"Ada","tier":"gold"},"items":[{"sku":"A-1","count":2}],"note":"`, prefix, id)
	return head + strings.Repeat("x", size-len(head)-len(`"}`)) + `"}`
}

// always gives every message the same body, which the emulator stores once.
func always(size int) func(int) string {
	body := newBody(goodPrefix, 0, size)
	return func(int) string { return body }
}

// badEvery makes each nth message one that the handler refuses.
func badEvery(n int) func(int) string {
	return func(id int) string {
		if id%n == 0 {
			return newBody(badPrefix, id, bodyBytes)
		}
		return newBody(goodPrefix, id, bodyBytes)
	}
}

// send adds messages, numbered from one over the whole trial. A failure ends the trial.
func (r *rig) send(count int, body func(id int) string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	messages := make([]emulator.Message, count)
	for i := range messages {
		r.sent++
		messages[i].Body = body(r.sent)
		if groups := r.workload.queue.fifoGroups; groups > 0 {
			messages[i].GroupID, messages[i].DeduplicationID = strconv.Itoa(r.sent%groups), strconv.Itoa(r.sent)
		}
	}
	if _, err := r.emu.Send(r.source, messages...); err != nil {
		r.abort(err)
	}
}

// done counts the messages that were handled and deleted. A consumer that
// deletes more than was handled ends the trial.
func (r *rig) done() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	// In this order, a message that moves between the two readings is never taken for deleted.
	deleted := r.sent - r.waiting() - r.dead()
	if handled := int(r.handled.Load()); deleted > handled {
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

// behaviour plays the application. It is told which call of the trial this is,
// from one, and whether the message is bad; it returns the HTTP status.
type behaviour func(call int64, bad bool) int

func succeedAfter(delay time.Duration) behaviour {
	return func(int64, bool) int {
		time.Sleep(delay)
		return http.StatusOK
	}
}

// launch serves a handler and starts a consumer for it, whose process id it returns.
func (r *rig) launch(ctx context.Context, concurrency int, respond behaviour, env ...string) (int, error) {
	var running atomic.Int64
	url, err := leanhttp.Serve(ctx, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		defer running.Add(-1)
		if running.Add(1) > int64(concurrency) {
			r.abort(fmt.Errorf("the consumer made more than %d calls at once", concurrency))
		}
		var buffer [len(goodPrefix)]byte
		n, _ := io.ReadFull(req.Body, buffer[:])
		prefix := string(buffer[:n])
		if prefix != goodPrefix && prefix != badPrefix {
			r.abort(fmt.Errorf("the handler got a body that was never sent, starting %q", buffer[:n]))
		}
		status := respond(r.calls.Add(1), prefix == badPrefix)
		if status == http.StatusOK {
			r.handled.Add(1)
		}
		w.WriteHeader(status)
	}))
	if err != nil {
		return 0, err
	}
	return r.start(ctx, url+"/jobs", concurrency, env...)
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
	if !within(ctx, patience, ready) {
		r.abort(fmt.Errorf("waited %s for %s", patience, what))
	}
}

func within(ctx context.Context, limit time.Duration, ready func() bool) bool {
	for deadline := time.Now().Add(limit); !ready(); time.Sleep(time.Millisecond) {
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
