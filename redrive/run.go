package redrive

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	smithytime "github.com/aws/smithy-go/time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/guard"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// Run redrives under the guard, after a Check unless one has just passed.
// The error is nil whenever it came to a verdict, even Bounced. If ctx ends or
// SQS stays out of reach it cancels the task, and the Result says what moved.
func (r *Redrive) Run(ctx context.Context) (result Result, err error) {
	route, err := r.checkedRoute(ctx)
	if err != nil {
		return Result{}, err
	}
	if route.toMove() == 0 {
		return Result{Verdict: Healthy, Reason: route.dlq.Name + " holds nothing to move"}, nil
	}
	f := r.newFollower(route, newTracker(r.client, route.dlq, route.destinationARN()), r.cfg.Rate)
	if f.claim, err = r.claim(ctx, route.dlq, false); err != nil {
		return Result{}, err
	}
	err = f.moveAll(ctx)
	if err == nil {
		err = f.awaitVerdict(ctx)
	}
	return f.end(ctx, err)
}

// StartUnguarded starts a task and leaves it running. A canary, a ramp and a
// choice of letters need the guard, so it refuses those. On a FIFO queue it first
// waits until the destination can no longer drop a letter as a duplicate.
func (r *Redrive) StartUnguarded(ctx context.Context) (Task, error) {
	if r.cfg.Canary > 0 || r.cfg.MaxRate > r.cfg.Rate {
		return Task{}, fmt.Errorf("%w: a Canary or a MaxRate needs the guard; call Run", ErrInvalid)
	}
	route, err := r.checkedRoute(ctx)
	if err != nil {
		return Task{}, err
	}
	if route.unfit != "" {
		return Task{}, fmt.Errorf("%w with no guard, because %s; keep the guard, which can send letters by itself", ErrInvalid, route.unfit)
	}
	claim, err := r.claim(ctx, route.dlq, false)
	if err != nil {
		return Task{}, err
	}
	tasks := newTracker(r.client, route.dlq, route.destinationARN())
	if err = r.awaitDeduplication(ctx, route, claim); err == nil {
		err = tasks.start(ctx, r.cfg.Rate)
	}
	if err != nil {
		claim.end(ctx, Inconclusive, "it could not start")
		return Task{}, err
	}
	claim.end(ctx, "", "its task was left running with no guard")
	_ = tasks.poll(ctx) // only adds detail: the task has started either way
	return tasks.latest, nil
}

func (r *Redrive) awaitDeduplication(ctx context.Context, route route, claim *claim) (err error) {
	if wait := time.Until(route.safeAt); wait > 0 {
		r.warn("waiting %s, until a FIFO queue can no longer drop the task's copies as duplicates", termtext.Duration(wait))
	}
	for err == nil && time.Now().Before(route.safeAt) {
		err = cmp.Or(smithytime.SleepWithContext(ctx, pollInterval), claim.mustEnd())
	}
	return err
}

// Watch follows the active task to a verdict. It changes nothing, and the task
// goes on if ctx ends.
func (r *Redrive) Watch(ctx context.Context) (Result, error) { return r.attach(ctx, true) }

// Guard takes the active task over, as if Run had started it. It judges by counts,
// and all the letters as one group, since those that have moved can no longer be read.
func (r *Redrive) Guard(ctx context.Context) (Result, error) { return r.attach(ctx, false) }

// checkedRoute checks again if the letters may have changed while a person read the plan.
// A few that have only just arrived are no test of the fix, though a task may move them too.
func (r *Redrive) checkedRoute(ctx context.Context) (route, error) {
	if old := r.route; old != nil {
		now, err := r.read(ctx, r.cfg.DLQURL)
		if err != nil {
			return route{}, err
		}
		if change := now.Depth.Total() - old.dlq.Depth.Total(); time.Since(old.readAt) > r.cfg.Settle || change < 0 || (change > 0 && !old.whole) {
			r.route = nil
		}
	}
	if r.route == nil {
		r.cfg.OnEvent(Event{Kind: EventProgress, Hold: HoldMarking})
		if _, err := r.Check(ctx); err != nil {
			return route{}, err
		}
	}
	checked := *r.route
	r.route = nil // another redrive needs another check
	return checked, nil
}

func (r *Redrive) attach(ctx context.Context, observe bool) (Result, error) {
	dlq, err := r.read(ctx, r.cfg.DLQURL)
	if err != nil {
		return Result{}, err
	}
	tasks, err := attach(ctx, r.client, dlq)
	if err != nil {
		return Result{}, err
	}
	task, destinationURL := tasks.latest, ""
	if task.DestinationARN != "" {
		if destinationURL, err = r.urlOf(ctx, task.DestinationARN); err != nil {
			return Result{}, err
		}
	}
	whole := *r // the task moves the letters of every source
	whole.cfg.Source = ""
	route, err := whole.findRoute(ctx, destinationURL)
	if err != nil {
		return Result{}, err
	}
	route.unread = cmp.Or(task.ToMove, dlq.Depth.Total()+task.Moved)
	// A task with no limit goes as fast as SQS likes. One that replaces it must not.
	f := r.newFollower(route, tasks, cmp.Or(task.Rate, r.cfg.Rate))
	f.observe, f.attached, f.mostMoved, f.claim = observe, true, math.Inf(1), &claim{}
	if !observe {
		if f.claim, err = r.claim(ctx, dlq, true); err != nil {
			return Result{}, err
		}
	}
	f.guard.AddUnread(route.unread, route.destinations, true)
	if _, err = f.runTasks(ctx); err == nil {
		err = f.awaitVerdict(ctx)
	}
	return f.end(ctx, err)
}

func (r *Redrive) newFollower(route route, tasks *tracker, rate int) *follower {
	dlq := route.dlq
	dlq.Depth = queueinfo.Depth{Visible: len(route.ids) + route.unread} // the reading is fresher than SQS's count
	return &follower{Redrive: r, route: route, tasks: tasks, guard: guard.New(guard.Config{
		Client: r.client, Store: r.cfg.Store, DLQ: dlq, Canary: r.cfg.Canary, Tolerance: r.cfg.Tolerance, Settle: r.cfg.Settle,
		Rate: rate, MaxRate: r.cfg.MaxRate, MaxBacklog: r.cfg.MaxBacklog,
	})}
}
