package redrive

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/redrive/internal/guard"
)

// Run redrives under the guard, after a Check unless one has just passed.
// The error is nil whenever it came to a verdict, even Bounced. If ctx ends or
// SQS stays out of reach it cancels the task, and the Result says what moved.
func (r *Redrive) Run(ctx context.Context) (result Result, err error) {
	route, err := r.checkedRoute(ctx)
	if err != nil {
		return Result{}, err
	}
	// The counts are read anew, as a person may have taken a while to agree.
	f := &follower{Redrive: r, route: route, tasks: newTracker(r.client, route.dlq, route.destinationARN()), began: time.Now()}
	dlq, source, err := f.readDepths(ctx)
	if err != nil {
		return Result{}, err
	}
	depth := dlq.Total()
	if time.Since(route.readAt) <= r.cfg.Settle {
		depth = depthAfterLook(route.dlq.Depth, dlq)
	}
	if depth == 0 {
		return Result{Verdict: Healthy, Reason: route.dlq.Name + " is empty"}, nil
	}
	if f.claim, err = r.claim(ctx, route.dlq, false); err != nil {
		return Result{}, err
	}
	defer func() { f.end(ctx, &result, err) }()
	f.sample, f.route.dlq.Depth = guard.Sample{DLQ: depth, Source: source}, dlq
	start := guard.Config{Depth: depth, Source: source, Rate: r.cfg.Rate, Canary: r.cfg.Canary > 0}
	if err := f.watchLetters(ctx, &start); err != nil {
		return Result{}, err
	}
	f.began, f.guard = time.Now(), guard.New(r.guardConfig(route, start))
	if err := f.noteProgress(); err != nil {
		return f.abandon(ctx, err)
	}
	if r.cfg.Canary > 0 {
		if err := f.moveCanary(ctx); err != nil {
			return f.abandon(ctx, err)
		}
		r.cfg.OnEvent(Event{Kind: EventCanary, Hold: HoldCanary, Progress: f.progress()})
	}
	return f.follow(ctx)
}

// depthAfterLook allows for the check's own look at the dead letters, which can
// leave them uncounted for a while, or counted as both visible and in flight.
// Any other rise is new arrivals, which would pass for bounces if left out.
func depthAfterLook(before, now queueinfo.Depth) int {
	if before.Total()-now.Total() > sampleSize {
		return now.Total()
	}
	countedTwice := min(sampleSize, max(0, now.InFlight-before.InFlight))
	return max(before.Total(), now.Total()-countedTwice)
}

// StartUnguarded starts a task and leaves it running. A canary and a ramp need
// the guard, so it refuses a Config that has either.
func (r *Redrive) StartUnguarded(ctx context.Context) (Task, error) {
	if r.cfg.Canary > 0 || r.cfg.MaxRate > r.cfg.Rate {
		return Task{}, fmt.Errorf("%w: a Canary or a MaxRate needs the guard; call Run", ErrInvalid)
	}
	route, err := r.checkedRoute(ctx)
	if err != nil {
		return Task{}, err
	}
	claim, err := r.claim(ctx, route.dlq, false)
	if err != nil {
		return Task{}, err
	}
	tasks := newTracker(r.client, route.dlq, route.destinationARN())
	if err := tasks.start(ctx, r.cfg.Rate); err != nil {
		claim.end(ctx, Inconclusive, "it could not start")
		return Task{}, err
	}
	claim.end(ctx, "", "its task was left running with no guard")
	_ = tasks.poll(ctx) // only adds detail: the task has started either way
	return tasks.latest, nil
}

// Watch follows the active task to a verdict. It changes nothing, and the task
// goes on if ctx ends.
func (r *Redrive) Watch(ctx context.Context) (Result, error) { return r.attach(ctx, true) }

// Guard takes the active task over, as if Run had started it. It judges by counts,
// since the messages that have moved can no longer be marked.
func (r *Redrive) Guard(ctx context.Context) (Result, error) { return r.attach(ctx, false) }

func (r *Redrive) checkedRoute(ctx context.Context) (route, error) {
	if r.route == nil {
		if _, err := r.Check(ctx); err != nil {
			return route{}, err
		}
	}
	checked := *r.route
	r.route = nil // another redrive needs another check
	return checked, nil
}

func (r *Redrive) attach(ctx context.Context, observe bool) (result Result, err error) {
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
	route, _, err := r.findRoute(ctx, destinationURL)
	if err != nil {
		return Result{}, err
	}
	f := &follower{Redrive: r, route: route, tasks: tasks, began: time.Now(), observe: observe, claim: &claim{}}
	if !observe {
		if f.claim, err = r.claim(ctx, dlq, true); err != nil {
			return Result{}, err
		}
	}
	defer func() { f.end(ctx, &result, err) }()
	// A task with no limit goes as fast as SQS likes. One that replaces it must not.
	rate := cmp.Or(task.Rate, r.cfg.Rate)
	if observe {
		rate = cmp.Or(task.Rate, RateLimit)
	}
	f.guard = guard.New(r.guardConfig(route, guard.Config{
		Depth:    cmp.Or(task.ToMove, dlq.Depth.Total()+task.Moved),
		Rate:     rate,
		Attached: true,
		Observe:  observe,
	}))
	return f.follow(ctx)
}

func (r *Redrive) guardConfig(route route, cfg guard.Config) guard.Config {
	cfg.ShortestDelay, cfg.LongestDelay = route.delays()
	cfg.MayDrop = route.dlq.FIFO()
	cfg.MaxRate, cfg.MaxBacklog, cfg.Tolerance, cfg.Settle = r.cfg.MaxRate, r.cfg.MaxBacklog, r.cfg.Tolerance, r.cfg.Settle
	return cfg
}
