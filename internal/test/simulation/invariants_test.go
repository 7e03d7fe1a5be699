package simulation

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"
)

// fate is what has happened to a message so far.
type fate struct {
	runs        map[*process]context.Context // under way
	started     int
	succeeded   bool
	failures    int
	refusals    int
	succeededAt time.Duration
	deadAt      time.Duration // zero until it is seen in the dead-letter queue
	condemned   []*process
}

// busy reports whether a handler is at work on the message with good right.
func (f *fate) busy() bool {
	for p, ctx := range f.runs {
		if !p.crashed.Load() && ctx.Err() == nil {
			return true
		}
	}
	return false
}

func (w *world) deadLettered(n int) bool {
	return slices.Contains(w.queue.DLQ.Bodies(), strconv.Itoa(n))
}

// begin checks what must hold whenever a handler starts.
func (w *world) begin(ctx context.Context, p *process, n int) (first bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f := &w.fates[n]
	if p.running++; p.running > w.concurrency {
		w.t.Errorf("%v: %d handlers run at once", w.now(), p.running)
	}
	if f.runs[p] != nil {
		w.t.Errorf("%v: one worker runs message %d twice at once", w.now(), n)
	}
	if !w.rough && !w.crashes {
		switch {
		case f.busy():
			w.t.Errorf("%v: two workers run message %d at once", w.now(), n)
		case f.succeeded && w.cleanStops():
			w.t.Errorf("%v: message %d runs again after its success", w.now(), n)
		case slices.Contains(f.condemned, p), len(f.condemned) > 0 && w.store:
			w.t.Errorf("%v: message %d runs again after a permanent failure", w.now(), n)
		}
	}
	if w.fifo {
		w.checkOrder(n)
	}
	if f.runs == nil {
		f.runs = map[*process]context.Context{}
	}
	f.runs[p] = ctx
	f.started++
	return f.started == 1
}

// cleanStops reports whether every stop can be expected to flush its deletes.
func (w *world) cleanStops() bool { return w.faultRate == 0 || len(w.restarts) == 0 }

func (w *world) checkOrder(n int) {
	for other, m := range w.messages {
		f := &w.fates[other]
		switch {
		case m.group != w.messages[n].group:
		case f.busy() && (!w.rough || !w.fifoBatch):
			w.t.Errorf("%v: message %d starts while %d of its group runs", w.now(), n, other)
		case other < n && !f.succeeded && !w.deadLettered(other):
			w.t.Errorf("%v: message %d overtakes %d", w.now(), n, other)
		case other > n && f.started > 0 && !w.fifoBatch:
			w.t.Errorf("%v: message %d runs after %d", w.now(), n, other)
		}
	}
}

func (w *world) end(p *process, n int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f := &w.fates[n]
	p.running--
	delete(f.runs, p)
	switch {
	case p.crashed.Load():
	case err == nil:
		f.succeeded, f.succeededAt = true, w.now()
	case errors.Is(err, errRefused):
		f.refusals++
	case errors.Is(err, errMalformed):
		f.condemned = append(f.condemned, p)
	default:
		f.failures++
	}
}

// checkDeadLetters checks that a message which was only ever refused was kept
// for a whole hold. Only a stop or a failing head of its group can cut that short.
func (w *world) checkDeadLetters() {
	dead := w.queue.DLQ.Bodies()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, body := range dead {
		n, _ := strconv.Atoi(body)
		f := &w.fates[n]
		if f.deadAt != 0 {
			continue
		}
		f.deadAt = w.now()
		onlyRefused := f.failures+len(f.condemned) == 0 && !w.rough && !w.crashes && !w.fifoBatch && len(w.restarts) == 0
		if onlyRefused && f.deadAt-w.messages[n].sentAt < maxHold {
			w.t.Errorf("%v: message %d was dead-lettered after nothing but %d refusals", w.now(), n, f.refusals)
		}
	}
}

// spentByHolds is the most receives that refusals can have cost a message: all
// of them, once it has been kept for a whole hold.
func (f *fate) spentByHolds(w *world, m message) int {
	refusals := w.capacity < 1000 || w.refusalRate > 0 || w.refusing.to > w.refusing.from || f.refusals > 0
	if refusals && f.deadAt-m.sentAt >= maxHold {
		return w.maxReceives
	}
	return 0
}

// checkEnd checks what must hold once the queue is empty.
func (w *world) checkEnd() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for n, m := range w.messages {
		f, dead := &w.fates[n], w.deadLettered(n)
		if !f.succeeded && !dead {
			w.t.Errorf("message %d was deleted unhandled", n)
		}
		if w.doneBy > 0 && (dead || f.succeededAt > w.doneBy) {
			w.t.Errorf("message %d was not done within %v of its tenant's recovery", n, w.doneBy-w.refusing.to)
		}
		// A stop may release a message, a worker that steps aside may spend any receive but its
		// last, and a FIFO batch may drag it along. Otherwise only its own failures count.
		handedOver := min(int(w.stepsAside.Load()), w.maxReceives-1)
		if dead && m.nature == good && !w.rough && !w.fifoBatch && f.failures+len(w.restarts)+handedOver+f.spentByHolds(w, m) < w.maxReceives {
			w.t.Errorf("good message %d was dead-lettered after %d failures", n, f.failures)
		}
	}
}
