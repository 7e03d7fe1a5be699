package worker

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sqsward/sqsward/worker/internal/sched"
)

// batch is jobs that share one slot and one call of the breaker and the limit.
// Each has a goroutine, on which it is prepared and claimed as it would be alone.
type batch struct {
	jobs []*job

	gathered gathering
	active   atomic.Int64 // jobs that are not waiting in join, and have not ended
}

// slotsFor is how many slots that many messages fill.
func (e *engine) slotsFor(messages int) int {
	return (messages + e.sched.Capacity(1) - 1) / e.sched.Capacity(1)
}

func (e *engine) launchBatch(call *sched.Call) {
	b := &batch{}
	for _, m := range call.Messages {
		b.jobs = append(b.jobs, e.newJob(call, m))
	}
	b.active.Store(int64(len(b.jobs)))
	go func() {
		b.run(e.runner)
		e.post(b)
	}()
}

func (b *batch) run(r *runner) {
	var running sync.WaitGroup
	for _, j := range b.jobs {
		j.batch = b
		running.Add(1)
		go func() {
			defer running.Done() // also after runtime.Goexit
			defer b.arrive(nil)
			ctx, cancel := context.WithCancelCause(r.base)
			defer cancel(nil)
			j.interruptWith(cancel)
			r.run(ctx, j)
		}()
	}
	running.Wait()
}

// join waits for the batch's other jobs to come or to end, and then for the call.
func (b *batch) join(m *batchMember) error {
	b.arrive(m)
	defer b.active.Add(1)
	return b.gathered.await(m, halfTheTimeLeft(m.ctx))
}

// arrive takes a job that waits for the call, or nil for one that has ended.
func (b *batch) arrive(m *batchMember) {
	b.gathered.add(m, func([]*batchMember) bool { return b.active.Add(-1) <= 0 })
}

// apply lets a success speak for the call if there is one, as the downstream is then working.
func (b *batch) apply(e *engine) {
	if first := b.jobs[0]; first.delivery.job != first {
		return // abandoned at the end of a stop
	}
	speaker := max(0, slices.IndexFunc(b.jobs, func(j *job) bool { return j.result == succeeded }))
	b.jobs[0], b.jobs[speaker] = b.jobs[speaker], b.jobs[0]
	e.vacate(b.jobs[0].call, b.jobs[0].note.Refused)
	for _, j := range b.jobs {
		e.conclude(j)
	}
}
