package worker

import (
	"context"
	"errors"
	"time"

	"github.com/sqsward/sqsward/internal/failure"
)

// A process that dies records nothing. So when a message comes back with no word
// of how its last receive ended, its next death is recorded beforehand, and the
// record is withdrawn if the handler returns. A message whose record was left
// standing then runs alone, and the death after that is its own.
const (
	causeWorkerDied = "worker-died"
	causeCrash      = "crash"
)

var (
	errWorkerDied = errors.New("the worker process died while it was running this message, perhaps beside others")
	errCrash      = errors.New("the worker process died while it was running this message and no other")
)

// checkPast reads what the store knows of a message that has been received
// before. It reports whether the job is to run, and what to call when it has.
func (r *runner) checkPast(slot context.Context, j *job) (run bool, after func()) {
	m := &j.message
	record, known := r.records.read(slot, m.ID)
	var last failure.Attempt
	if len(record.Attempts) > 0 {
		last = record.Last()
	}
	died := last.ReceiveCount < m.ReceiveCount && last.Class == string(ClassDefect)
	switch {
	case record.Skip.Covers(m.ReceiveCount):
		j.result, j.skip = knownBad, record.Skip
		return false, nil
	case died && last.Cause == causeCrash && last.Phase != failure.PhaseFinal:
		j.note = failure.Note{Err: errCrash, Class: string(ClassDefect), Cause: causeCrash}
		j.result = crashed
		return false, nil
	case died && (last.Cause == causeWorkerDied || last.Cause == causeCrash) && !j.alone:
		j.result = suspected
		return false, nil
	case j.alone:
		return true, r.recordDeath(slot, m, causeCrash, errCrash)
	case known && (last.ReceiveCount < m.ReceiveCount-1 || last.Held):
		return true, r.recordDeath(slot, m, causeWorkerDied, errWorkerDied)
	}
	return true, func() {}
}

func (r *runner) recordDeath(slot context.Context, m *Message, cause string, why error) (withdraw func()) {
	a := newAttempt(failure.Note{Err: why, Class: string(ClassDefect), Cause: cause}, 0, time.Now())
	if m.onLastReceive() {
		a.phase = PhaseFinal
	}
	id := m.ID // the handler may replace it
	ctx, cancel := context.WithTimeout(slot, storePatience)
	defer cancel()
	_ = r.records.write(ctx, r.records.of(m, a)) // the message runs even if a crash would go unexplained
	return func() {
		ctx, cancel := context.WithTimeout(r.base, storePatience)
		defer cancel()
		_ = r.records.withdraw(ctx, id, a.ref) // a later attempt on record outdates it too
	}
}

// isolate makes a message wait until it can run alone.
func (e *engine) isolate(d *delivery) {
	e.log.Warn("a worker died while running this message, so it will now run alone", "message_id", d.ID, "receive_count", d.ReceiveCount)
	d.runsAlone = true
	e.line(d)
}

// isolating reports whether a message is running alone, or waiting to.
func (e *engine) isolating() bool { return e.runningAlone || len(e.hand.isolated) > 0 }

// needsPoolIdle reports whether the pool's other workers must start nothing, as
// their handlers could kill the process too.
func (e *engine) needsPoolIdle() bool {
	return e.runningAlone || (e.isolating() && e.mayStart() && e.slots > e.hand.stuckSlots)
}
