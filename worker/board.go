package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/store/evidence"
	"github.com/sqsward/sqsward/worker/internal/sched"
)

const (
	// boardInterval is the least time between two visits to the board.
	boardInterval = 5 * time.Second
	// A line lists at most so many jobs, partitions' waits and waiting messages.
	mostJobs    = 100
	mostWaits   = 20
	mostWaiting = 200
	// receivesPerCopy makes a message's receives count on through its renewals.
	receivesPerCopy = 1000
)

// joinBoard returns once it knows whether the queue is paused, or has waited long enough.
func (e *engine) joinBoard(ctx context.Context) {
	if e.Store == nil {
		return
	}
	e.liaison = newLiaison(board.Of(e.Store, queueinfo.Info{Address: e.address}), board.Line{
		ID: strings.ToLower(rand.Text()[:12]), Host: e.runner.records.host, Release: release(), Started: time.Now().UTC(),
		Concurrency: e.Concurrency, Grace: e.ShutdownTimeout,
	})
	first, cancel := context.WithTimeout(ctx, firstOrdersPatience)
	defer cancel()
	obey := e.liaison.readOrders(first, e)
	e.now = time.Now()
	obey()
	go e.liaison.run(e, e.liaison.line.ID)
}

// release is the version of this module that the program was built with.
var release = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if module.Path == "github.com/sqsward/sqsward" {
				return module.Version
			}
		}
	}
	return ""
})

// visitBoard writes this worker's line when there is news or it has grown old,
// and reads the others' while this worker is failing.
func (e *engine) visitBoard() {
	l := e.liaison
	if l == nil || e.stop.begun {
		return
	}
	l.reporter.SetBlocked(e.paused() || e.sched.Down())
	old, status := l.line, e.status()
	// An operator is waiting to hear of these.
	urgent := !l.trouble && (e.pause.still != old.Paused || len(e.sched.Troubles()) != len(old.Stuck) || !slices.Equal(e.listReceipts(), old.Cancels))
	if l.visiting || (e.now.Before(l.nextVisit) && !urgent) {
		return
	}
	unlisted := len(old.Jobs) < mostJobs && slices.ContainsFunc(e.sched.Calls(), func(c *sched.Call) bool {
		return deliveryOf(c.Messages[0]).job.unlisted() && e.now.Sub(c.Began) >= time.Second
	})
	v := visit{peers: e.sched.Struggling(e.now)}
	if urgent || unlisted || e.seen.jobsChanged || e.now.Sub(old.At) >= board.WriteInterval || e.failing() != old.Failing || e.sched.Outdone() != old.Aside ||
		(status.Breaker == BreakerClosed) != (old.Breaker == string(BreakerClosed)) || e.seen.release != old.HandlerRelease || (old.Paused && status.Running != old.Running) {
		v.line, v.met = new(e.boardLine()), l.met
	}
	if v.line != nil || v.peers {
		l.visiting, l.nextVisit = true, e.now.Add(boardInterval)
		l.visits <- v
	}
}

// visited takes in the end of a visit.
func (e *engine) visited(v visit, lines []board.Line, err error) {
	l := e.liaison
	if err != nil && !l.trouble {
		e.log.Warn("cannot reach the queue's board in the store; continuing without status from other workers", "error", e.safeText(err))
	}
	if l.visiting, l.trouble = false, err != nil; v.line != nil && err == nil {
		l.line, l.met = *v.line, l.met[len(v.met):]
	}
	if v.peers {
		peers := make([]sched.Peer, len(lines))
		for i, line := range lines {
			peers[i] = sched.Peer{Failing: line.Failing, SucceededAt: line.SucceededAt, JobTime: line.JobTime}
		}
		e.sched.Compare(peers, e.now)
	}
}

// failing reports whether this worker has had only failures for a while.
func (e *engine) failing() bool {
	since := e.sched.FailingSince()
	return !since.IsZero() && (e.sched.Down() || e.now.Sub(since) >= time.Second)
}

func (e *engine) boardLine() board.Line {
	line, status := e.liaison.line, e.status()
	line.At, line.Stopped, line.Paused = e.now.UTC(), e.stop.begun, e.pause.still
	line.Running, line.Held, line.Limit, line.Breaker = status.Running, status.Held, status.Limit, string(status.Breaker)
	line.SucceededAt, line.Failing, line.Aside = e.sched.SucceededAt().UTC(), e.failing(), e.sched.Outdone()
	line.JobTime, line.LongestJob = cmp.Or(e.gauge.HandlerTime(), e.seen.longestJob), e.seen.longestJob
	line.Limits = status.Limits
	line.RenewalDenied = e.renewals.warned && e.now.Before(e.renewals.deniedUntil)
	line.HandlerRelease, line.Jobs, line.Waits, line.Stuck = e.seen.release, e.listJobs(), nil, nil
	if line.BreakerCause = ""; e.seen.down {
		line.BreakerCause = e.seen.cause
	} else if e.seen.unreached {
		line.BreakerCause = "it cannot be reached"
	}
	line.Messages, line.Cancels = e.listMessages(), e.listReceipts()
	for _, w := range e.sched.Waits(mostWaits, e.now) {
		if e.pause.still {
			w.Reason, w.Until = board.WaitPaused, e.pause.order.Until
		}
		w.Partition, w.Until = e.runner.shown(w.Partition), w.Until.UTC()
		line.Waits = append(line.Waits, w)
	}
	for _, n := range e.sched.Troubles() {
		line.Stuck = append(line.Stuck, board.Stuck{Partition: e.runner.shown(n.Partition), Since: n.Since.UTC(), Cause: n.Cause, Waiting: n.Waiting, Advice: n.Advice})
	}
	return line
}

// leaveBoard says that this worker has stopped, and gives the test of its having done so.
// If it cannot, its line grows old.
func (e *engine) leaveBoard() (done func() bool) {
	l := e.liaison
	if l == nil {
		return func() bool { return true }
	}
	l.leave <- e.boardLine()
	return func() bool { return l.left }
}

// tellOperators notes the latest of a message, if a redrive or a replay is watching.
func (e *engine) tellOperators(d *delivery, result evidence.Result, cause string) {
	if l := e.liaison; l != nil && l.reporter.Watching() {
		news := evidence.Report{ID: d.ID, Receive: d.Renewals*receivesPerCopy + d.ReceiveCount, Result: result, Cause: cause, Running: d.job != nil}
		l.reporter.Note(news, func() evidence.Mark { return evidence.MarkContent(d.Body, d.Attributes) })
	}
}

func (e *engine) tellOperatorsOfFailure(d *delivery, a *attempt) {
	switch {
	case e.liaison == nil:
	case a.phase != PhaseRetrying:
		e.liaison.failures.Count(e.now, a.Cause)
		e.tellOperators(d, evidence.Failed, a.Cause)
	case a.cutShort:
	case a.Refused:
		e.tellOperators(d, evidence.Refused, a.Cause)
	default:
		e.tellOperators(d, evidence.Retrying, a.Cause)
	}
}
