package worker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/worker/internal/sched"
)

// A process that dies records nothing. So when a message comes back with no word
// of how its last receive ended, its next death is recorded beforehand, and the
// record is withdrawn if the handler returns. A message whose record was left
// standing then runs alone, and the death after that is its own.
const (
	causeWorkerDied = "worker-died"
	causeCrash      = "crash"

	receivesToFindCrash = 4
)

var (
	errWorkerDied = errors.New("the worker process died while it was running this message, perhaps beside others")
	errCrash      = errors.New("the worker process died while it was running this message and no other")
)

// recalled is what the store knows of a message that has been received before.
type recalled struct {
	known bool // the store answered
	last  failure.Attempt
	skip  failure.SkipRange
	tally failure.Tally
}

// recall reads the records of a poll's messages that have been received before.
func (r *records) recall(ctx context.Context, messages []*delivery) {
	var reads sync.WaitGroup
	for _, m := range messages {
		if r != nil && m.ReceiveCount > 1 {
			reads.Go(func() {
				record, known := r.read(ctx, m.in.ID)
				if m.record = (&recalled{known: known, skip: record.Skip, tally: record.Tally}); len(record.Attempts) > 0 {
					m.record.last = record.Last()
				}
			})
		}
	}
	reads.Wait()
}

// lineAgain deals with a message that has been received before, by what is on its record.
func (e *engine) lineAgain(d *delivery) {
	last := d.record.last
	// A handler can name any cause, but the text of a defect's error is the worker's.
	died := func(how error) bool {
		return last.ReceiveCount < d.ReceiveCount && last.Class == string(ClassDefect) && last.Error == how.Error()
	}
	if t := d.record.tally; t.Receive > 0 && t.Receive < d.ReceiveCount {
		d.in.Learn(sched.Tally{Failures: t.Failures, Since: t.Since, Last: last.Time, LastOn: t.Receive, Doubted: t.Doubted, Quiet: t.Quiet})
	}
	d.in.Blameless, d.mayKill = last.Held, d.record.known && (last.ReceiveCount < d.ReceiveCount-1 || last.Held)
	switch {
	case d.record.skip.Covers(d.ReceiveCount):
		e.memory.note(d.in.ID, history{skip: d.record.skip})
		e.releaseBad(d)
	case died(errCrash) && last.Phase != failure.PhaseFinal:
		e.failForGood(d, newAttempt(failure.Note{Err: errCrash, Class: string(ClassDefect), Cause: causeCrash}, 0, e.now))
	case died(errWorkerDied) || died(errCrash):
		e.log.Warn("a worker died while running this message, so it will now run alone", "message_id", d.ID, "receive_count", d.ReceiveCount)
		e.sched.Isolate(&d.in, e.now)
	case last.Held && d.ReceiveCount >= d.MaxReceives-1 && d.MaxReceives >= receivesToFindCrash && d.in.Renewable && !e.sched.NoRenewal:
		// The death of the worker that held it has left it too few receives to outlive another.
		e.letGo(d, e.sched.Leave(&d.in, e.now), errWorkerDied)
	default:
		e.queueUp(d)
	}
}

// markRunning records a job's death beforehand, if that is called for, and returns what withdraws it.
func (r *runner) markRunning(slot context.Context, j *job) (withdraw func()) {
	switch {
	case j.alone:
		return r.recordDeath(slot, j, causeCrash, errCrash)
	case j.mayKill && !r.records.failing(time.Now()):
		return r.recordDeath(slot, j, causeWorkerDied, errWorkerDied)
	}
	return func() {}
}

func (r *runner) recordDeath(slot context.Context, j *job, cause string, why error) (withdraw func()) {
	a := newAttempt(failure.Note{Err: why, Class: string(ClassDefect), Cause: cause}, 0, time.Now())
	if j.message.onLastReceive() {
		a.phase = PhaseFinal
	}
	ctx, cancel := context.WithTimeout(slot, storePatience)
	defer cancel()
	_ = r.records.write(ctx, r.records.of(j.id, &j.message, a), true) // the message runs even if a crash would go unexplained
	return func() {
		ctx, cancel := context.WithTimeout(r.base, storePatience)
		defer cancel()
		_ = r.records.withdraw(ctx, j.id, a.ref) // a later attempt on record outdates it too
	}
}
