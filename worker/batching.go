package worker

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
)

// batch is jobs that share one slot and one call of the breaker and the limit.
// Each has a goroutine, on which it is prepared and claimed as it would be alone.
type batch struct {
	jobs []*job

	gathered gathering
	active   atomic.Int64 // jobs that are not waiting in join, and have not ended

	taken    bool    // a job of it succeeded
	evidence float64 // what its call adds against each message that was refused
}

// capacity is how many messages fill that many slots.
func (c *Config) capacity(slots int) int { return slots * max(c.Batch.Size, 1) }

// slotsFor is how many slots that many messages fill.
func (c *Config) slotsFor(messages int) int { return (messages + c.capacity(1) - 1) / c.capacity(1) }

// busySlots counts a batch once.
func (e *engine) busySlots() int { return e.hand.count[running] - e.hand.sharing }

// isDue reports whether d, which is next in its lane, may start.
func (e *engine) isDue(d *delivery) bool {
	if d.place == held {
		return !e.now.Before(d.notBefore)
	}
	if e.Batch.Size == 0 || len(d.lane.Waiting) >= e.Batch.Size || d.unbatched || e.lanes.Down(d.lane) {
		return true
	}
	if e.whyClosed() != "" || e.aside.on || e.waitingForSlots() >= e.capacity(e.slots) || e.hand.bytes >= e.MaxBytes {
		return true // intake will bring no more
	}
	windowEnd := d.linedAt.Add(e.Batch.Window)
	if e.now.Before(windowEnd) {
		e.wakeAt(windowEnd)
		return false
	}
	return true
}

// launchBatch starts first, which has just left the place from, with the others that are there.
func (e *engine) launchBatch(first *job, from place) {
	b := &batch{jobs: []*job{first}}
	for _, d := range e.batchedWith(first.delivery, from) {
		j := e.newJob(d)
		j.call, j.sharesSlot = first.call, true
		e.hand.sharing++
		b.jobs = append(b.jobs, j)
	}
	b.active.Store(int64(len(b.jobs)))
	go func() {
		b.run(e.runner)
		e.post(b)
	}()
}

func (e *engine) batchedWith(first *delivery, from place) (others []*delivery) {
	line := first.lane.Waiting
	if from == held {
		line = first.lane.Held
	}
	for _, d := range line {
		if first.runsAlone || first.unbatched || len(others) == e.Batch.Size-1 {
			break
		}
		if !d.runsAlone && !d.unbatched && (from != held || e.isDue(d)) {
			others = append(others, d)
		}
	}
	return others
}

// shareEvidence weighs a refused call against each of its messages. If the whole
// call keeps being refused, only a call for each can tell which is to blame.
func (e *engine) shareEvidence(b *batch, d *delivery) {
	e.addEvidence(d, b.evidence)
	d.sharesBlame = !b.taken && len(b.jobs) > 1
	// Calling for each costs little, so it needs only a third of the proof that a dead letter does.
	if d.sharesBlame && e.lanes.SinglesOut(d.lane, 3*d.proof, e.memory.recall(d.ID).firstFailure, e.now) {
		d.unbatched, d.sharesBlame, d.evidence, d.proof, d.strikes = true, false, 0, 0, 0
	}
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

// apply lets one job speak for the call: a success if there is one, as the
// downstream is then working, or else a failure that an outage could explain.
func (b *batch) apply(e *engine) {
	speaker := slices.IndexFunc(b.jobs, func(j *job) bool { return j.result == succeeded })
	b.taken = speaker >= 0
	if b.taken {
		b.evidence = 1
	} else {
		speaker = max(0, slices.IndexFunc(b.jobs, func(j *job) bool { return j.result == failed && mayBeOutage(j.note) }))
	}
	b.jobs[0], b.jobs[speaker] = b.jobs[speaker], b.jobs[0]
	for i, j := range b.jobs {
		j.counted = i > 0
	}
	// The slot is freed first, or the speaker would count its own call as still running.
	for _, j := range b.jobs {
		if j.delivery.place != running {
			return // abandoned at the end of a stop
		}
		e.vacate(j.delivery)
	}
	for _, j := range b.jobs {
		e.conclude(j)
	}
}
