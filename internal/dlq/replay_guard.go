package dlq

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	smithytime "github.com/aws/smithy-go/time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/store/evidence"
)

const (
	// fewFailures never stop a replay that is past its canary.
	fewFailures = 10
	// leastPatience is how long a replay that has paused waits for any news of its copies.
	leastPatience = 30 * time.Second
)

// Guard makes a replay follow its copies, and stop when they fail.
type Guard struct {
	// Canary is how many letters go first. The rest follow only if those succeed.
	Canary int
	// Tolerance is the share of the copies that may fail again, from 0 to 1.
	Tolerance float64
}

// stopError ends the sending, and is no failure of the replay's own.
type stopError struct{ reason string }

func (e stopError) Error() string { return e.reason }

// replayGuard sends the letters of a replay, and keeps their copies.
type replayGuard struct {
	*Scan
	Guard
	follow   bool // ask the workers for reports
	settle   time.Duration
	progress Progress

	began        time.Time
	watch        *evidence.Watch // nil if no worker reports
	judge        evidence.Judge
	observedAt   time.Time
	destinations map[string]int // by URL, the messages that each had hidden before the canary
	canaryPassed bool

	mu   sync.Mutex
	sent []Copy
}

func (s *Scan) newReplayGuard(replay Replay, progress Progress) *replayGuard {
	g := &replayGuard{Scan: s, progress: progress, settle: replay.Settle, follow: replay.Guard != nil}
	if g.follow {
		g.Guard = *replay.Guard
	}
	g.judge = evidence.Judge{Tolerance: g.Tolerance, Few: fewFailures, Patience: max(g.settle, leastPatience)}
	g.canaryPassed = g.Canary == 0
	return g
}

// note may be called from any goroutine.
func (g *replayGuard) note(d delivery) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.sent = append(g.sent, copyOf(d))
	if g.watch != nil {
		g.watch.Expect(evidence.MarkID(d.copyID), d.ID)
	}
}

func (g *replayGuard) count() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.sent)
}

// send hands the letters of one round to deliver: first the canary, if that is
// still to come, and then the rest for as long as the copies do well.
func (g *replayGuard) send(ctx context.Context, letters iter.Seq2[Outgoing, error], deliver func(iter.Seq2[Outgoing, error]) error) error {
	if g.follow && g.began.IsZero() {
		if err := g.begin(ctx, letters); err != nil {
			return err
		}
	}
	pull, stop := iter.Pull2(letters)
	defer stop()
	next, nextErr, more := pull()
	for more {
		if !g.canaryPassed && g.count() >= g.Canary {
			if err := g.awaitCanary(ctx); err != nil {
				return err
			}
		}
		room := g.Canary - g.count()
		err := deliver(func(yield func(Outgoing, error) bool) {
			for ; more && (g.canaryPassed || room > 0); room-- {
				if !yield(next, errors.Join(nextErr, g.awaitGoodNews(ctx))) {
					return
				}
				next, nextErr, more = pull()
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (g *replayGuard) begin(ctx context.Context, letters iter.Seq2[Outgoing, error]) error {
	g.began, g.destinations = time.Now(), map[string]int{}
	var boards []*board.Board
	for p, err := range letters {
		if err != nil {
			return err
		}
		if _, known := g.destinations[p.To.URL]; known {
			continue
		}
		address, err := queueinfo.ParseURL(p.To.URL)
		if err != nil { // it is not a queue
			continue
		}
		g.destinations[p.To.URL] = 0
		if g.Canary > 0 {
			depth := g.depthOf(ctx, p.To.URL)
			g.destinations[p.To.URL] = depth.InFlight + depth.Delayed
		}
		if g.records.store != nil && !g.records.down.Load() {
			b := board.On(g.records.store, address.KeyPrefix())
			if err := g.checkPause(ctx, b, address.Name); err != nil {
				return err
			}
			boards = append(boards, b)
		}
	}
	watch, err := evidence.Open(ctx, boards...)
	if err != nil {
		g.warnings = append(g.warnings, "the workers could not be asked to report on the copies: "+err.Error())
	}
	if g.watch = watch; watch == nil {
		return nil
	}
	g.progress.report(Joining, 0, 1)
	return watch.AwaitWorkers(ctx)
}

// checkPause sends no canary where nobody would handle it.
func (g *replayGuard) checkPause(ctx context.Context, b *board.Board, queue string) error {
	orders, _ := b.Orders(ctx) // a store that fails is reported when the workers are asked to report
	switch {
	case orders.Pause == nil:
	case g.Canary > 0:
		return stopError{"the workers of " + queue + " are paused, so a canary would not be handled before sqsward resume"}
	default:
		g.warnings = append(g.warnings, "the workers of "+queue+" are paused, so nothing will be handled before sqsward resume")
	}
	return nil
}

// depthOf is zero for a queue that the caller may only send to.
func (g *replayGuard) depthOf(ctx context.Context, url string) queueinfo.Depth {
	queue, _ := queueinfo.Read(ctx, g.client, url)
	return queue.Depth
}

func (g *replayGuard) observe(ctx context.Context) evidence.Tally {
	tally := g.watch.Tally()
	if !g.canaryPassed && tally.Seen < g.count() {
		for url := range g.destinations {
			depth := g.depthOf(ctx, url)
			tally.Backlog = tally.Backlog || (depth.Visible > 0 && depth.InFlight > 0)
		}
	}
	g.observedAt = time.Now()
	g.judge.Observe(time.Since(g.began), tally, g.count())
	return tally
}

// await reads the reports until decide has made up its mind.
func (g *replayGuard) await(ctx context.Context, decide func() evidence.Decision) (evidence.Decision, error) {
	for {
		tally := g.observe(ctx)
		if decision := decide(); decision != evidence.Wait {
			return decision, nil
		}
		g.progress.report(Awaiting, tally.Succeeded+tally.Dropped+tally.Failed, g.count())
		if err := smithytime.SleepWithContext(ctx, evidence.ReadInterval); err != nil {
			return 0, err
		}
	}
}

// awaitGoodNews pauses the sending while too many copies are failing.
func (g *replayGuard) awaitGoodNews(ctx context.Context) error {
	if g.watch == nil || g.Tolerance >= 1 || time.Since(g.observedAt) < evidence.ReadInterval {
		return nil
	}
	g.observe(ctx)
	if !g.judge.Suspect() {
		return nil
	}
	decision, err := g.await(ctx, g.judge.AfterPause)
	if decision == evidence.Bounced || decision == evidence.Failing {
		return stopError{"too many of the replayed messages were not succeeding"}
	}
	return err
}

func (g *replayGuard) awaitCanary(ctx context.Context) (err error) {
	decision := evidence.Unknown
	if g.watch != nil {
		decision, err = g.await(ctx, g.judge.Verdict)
	}
	switch {
	case err != nil:
		return err
	case decision == evidence.Unknown:
		err = g.judgeCanaryByCounts(ctx)
	case decision != evidence.Pass:
		err = stopError{"the canary did not succeed"}
	}
	g.canaryPassed = err == nil
	return err
}

// judgeCanaryByCounts passes a canary that has left its destination, and is not seen to fail.
func (g *replayGuard) judgeCanaryByCounts(ctx context.Context) error {
	if err := g.watchCopies(ctx, g.settle); err != nil {
		return err
	}
	g.learnOutcomes(ctx, g.sent, g.watch)
	failing, pending := 0, 0
	for _, c := range g.sent {
		if c.Failing() {
			failing++
		}
	}
	for url, hiddenBefore := range g.destinations {
		depth := g.depthOf(ctx, url)
		pending += depth.Visible + max(0, depth.InFlight+depth.Delayed-hiddenBefore)
	}
	switch allowed := g.Tolerance * float64(len(g.sent)); {
	case float64(failing) > allowed:
		return stopError{"the canary did not succeed"}
	case float64(min(len(g.sent), failing+pending)) > allowed:
		return stopError{fmt.Sprintf("up to %d of the canary messages were still at the destination after %v", min(pending, len(g.sent)), g.settle)}
	}
	g.warnings = append(g.warnings, "workers did not report on every canary message, so the canary passed only because no failure was seen")
	return ctx.Err()
}

// awaitEnd waits for the outcomes of the copies for the settle time. After a
// canary it also waits for those that are being handled, however long they take.
func (g *replayGuard) awaitEnd(ctx context.Context) error {
	deadline := time.Now().Add(g.settle)
	if g.watch == nil || g.settle == 0 {
		return g.watchCopies(ctx, g.settle)
	}
	var tally evidence.Tally
	_, err := g.await(ctx, func() evidence.Decision {
		tally = g.watch.Tally()
		waiting := time.Now().Before(deadline) || (g.Canary > 0 && tally.Running > 0)
		if waiting && tally.Succeeded+tally.Dropped+tally.Failed < len(g.sent) {
			return evidence.Wait
		}
		return evidence.Pass
	})
	if err != nil || (tally.Failed == 0 && tally.Seen == len(g.sent)) {
		return err
	}
	return g.watchCopies(ctx, max(min(time.Until(deadline), 3*time.Second), time.Second))
}
