package ops

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	smithytime "github.com/aws/smithy-go/time"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/store/history"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

const (
	// obeyPatience is how long the workers get to read an order and say so. To
	// pause, they must also wait for their open polls.
	obeyPatience = 3 * board.OrdersInterval
	longestPoll  = 20 * time.Second
	obeyInterval = 500 * time.Millisecond
	longestNote  = 500 // characters of a pause's reason
)

// PauseRequest asks a queue's workers to take no more messages, or to take them again.
type PauseRequest struct {
	For    time.Duration // zero is until a resume
	Reason string
	DryRun bool
	// Seen, if set, is the Since of the pause that the person was shown, or zero for
	// none. If that is no longer so, the request is refused.
	Seen *time.Time
}

// PauseResult is the result of a pause or a resume.
type PauseResult struct {
	DryRun bool   `json:"dry_run"`
	Queue  string `json:"queue"`
	Fleet
	WasPaused bool `json:"was_paused"`
	// Changed is false if the queue was already as asked. Only a change is in the history.
	Changed bool `json:"changed"`
	Obeyed  int  `json:"obeyed"`  // of Workers
	Running int  `json:"running"` // jobs, which a pause lets finish
	// Trouble says why the workers are not known to be doing what was asked.
	Trouble   string `json:"trouble,omitempty"`
	HistoryID string `json:"history_id,omitempty"`
	Ref       Ref    `json:"-"`

	asked *board.Pause // nil for a resume
}

// Pause stops the intake of one queue on every worker that shares the store, and
// waits for them to say so. An interruption ends only the wait, as the result says.
func (o *Ops) Pause(ctx context.Context, r PauseRequest, h Hooks) (PauseResult, error) {
	if r.For < 0 {
		return PauseResult{}, problem.Hintf(problem.FixField, "for must be a time such as 30m")
	}
	return o.setPause(ctx, r, h, history.Pause)
}

// Resume ends a pause, and waits for the workers to say so.
func (o *Ops) Resume(ctx context.Context, r PauseRequest, h Hooks) (PauseResult, error) {
	return o.setPause(ctx, r, h, history.Resume)
}

func (o *Ops) setPause(ctx context.Context, r PauseRequest, h Hooks, kind history.Kind) (result PauseResult, err error) {
	t, source, err := o.consumed(ctx, "a pause")
	if err != nil {
		return result, err
	}
	result = PauseResult{DryRun: r.DryRun, Queue: source.Name, Ref: t.Ref, Fleet: Fleet{Workers: []board.Line{}}}
	record := o.newRecording(h, t, source.Address, history.Entry{Kind: kind, Reason: r.Reason})
	open := o.records.forWriting
	if kind == history.Pause {
		result.asked = &board.Pause{By: record.User, Reason: termtext.Truncate(r.Reason, longestNote), Since: time.Now().Add(source.Skew).UTC()}
		if r.For > 0 {
			result.asked.Until = result.asked.Since.Add(r.For)
			record.Until = result.asked.Until
		}
		if r.For == 0 || r.For > source.Retention {
			h.notef("Messages expire %s after they were sent, paused or not.", termtext.Duration(source.Retention))
		}
		if o.records.awaitsFirstWorker() {
			if open = o.records.open; r.DryRun {
				return result, nil
			}
		}
	}
	store, err := open(ctx)
	if err != nil {
		return result, fmt.Errorf("a pause is kept in the store, which cannot be opened: %w", err)
	}
	b := board.Of(store, source)
	if result.Fleet, err = b.Fleet(ctx); !result.Used && err != nil {
		return result, fmt.Errorf("read the workers' status from the store: %w", err)
	}
	if result.WasPaused = result.Pause != nil; r.DryRun {
		return result, nil
	}
	// Once begun, the change is made and recorded, so that its result is never in doubt.
	saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), obeyPatience)
	defer cancel()
	was, changed, err := b.ReplacePause(saving, result.asked, r.Seen)
	if errors.Is(err, board.ErrPauseChanged) {
		return result, problem.Invalid(err)
	} else if err != nil {
		return result, fmt.Errorf("the store did not confirm the %s, so check the queue's status: %w", kind, err)
	}
	if result.WasPaused, result.Changed = was != nil, changed; changed {
		record.begin(saving)
	} else {
		result.asked = was
	}
	if result.Pause = result.asked; changed || was != nil {
		result.Trouble = o.awaitWorkers(ctx, &result, b, h)
	}
	record.Selected, record.Done, record.Outcome = len(result.Workers), result.Obeyed, history.Done
	if result.Trouble != "" {
		record.Outcome = history.Partial
	}
	result.HistoryID = record.end(ctx, nil, nil)
	return result, nil
}

// consumed is the one queue whose workers an order is for.
func (o *Ops) consumed(ctx context.Context, order string) (t *target.Queue, source queueinfo.Info, err error) {
	if err := o.records.needStore(order); err != nil {
		return nil, source, err
	}
	if t, err = o.with(func(cfg *config.Config) { cfg.DLQs = nil }).finder.One(ctx); err != nil { // no worker consumes those
		return nil, source, err
	}
	if source, err = t.Source(ctx); err != nil {
		return nil, source, err
	}
	if source.Redrive == nil {
		fleet, _ := o.healthOfWorkers(ctx, source, source.Name)
		if fedBy := queueinfo.FedBy(ctx, t.SQS, source.URL); fedBy != "" && fleet.Pause == nil && len(fleet.Workers) == 0 {
			return nil, source, problem.Invalidf("%s is a dead-letter queue, which no worker consumes; its source is %s", source.Name, fedBy)
		}
	}
	return t, source, nil
}

// awaitWorkers gives the result's Trouble.
func (o *Ops) awaitWorkers(ctx context.Context, p *PauseResult, b *board.Board, h Hooks) string {
	deadline := time.Now().Add(obeyPatience)
	if p.asked != nil {
		deadline = deadline.Add(longestPoll)
	}
	if p.asked != nil && !p.WasPaused && len(p.Workers) > 0 {
		h.notef("Waiting for %s to finish the current long poll.", termtext.Plural(len(p.Workers), "worker"))
	}
	for {
		fleet, err := b.Fleet(ctx)
		if trouble := o.whyUnconfirmed(ctx, err); trouble != "" {
			return trouble
		}
		late := p.count(fleet)
		switch {
		case p.asked.Is(p.Pause):
		case p.Pause != nil:
			return fmt.Sprintf("%s has paused %s since, and that pause is the one that applies", p.Pause.By, p.Queue)
		case p.asked.Holds(p.Time):
			return "someone has resumed " + p.Queue + " since; the history says who"
		default:
			return "" // it has run out
		}
		switch {
		case len(p.Workers) == 0 && p.asked != nil:
			return o.noWorkerHeard(p.Queue, "works on")
		case len(late) == 0:
			return ""
		case time.Now().After(deadline):
			return fmt.Sprintf("the workers on %s have not confirmed the change; check that they are running and can reach the store", strings.Join(late, ", "))
		}
		_ = smithytime.SleepWithContext(ctx, obeyInterval) // the next turn sees an interruption
	}
}

// count gives the hosts of the workers that have yet to obey.
func (p *PauseResult) count(fleet Fleet) (late []string) {
	p.Fleet, p.Running = withoutJobs(fleet), 0
	for _, line := range p.Workers {
		p.Running += line.Running
		if line.Paused != (p.Pause != nil) {
			late = append(late, line.Host)
		}
	}
	p.Obeyed = len(p.Workers) - len(late)
	return late
}

// whyUnconfirmed is empty if the board was read after an order.
func (o *Ops) whyUnconfirmed(ctx context.Context, err error) string {
	switch {
	case ctx.Err() != nil:
		return "the change was made and still applies; only the wait for the workers to confirm it was stopped"
	case err != nil:
		return fmt.Sprintf("the change was made, but it is not known which workers have confirmed it: %v", o.explain(err))
	}
	return ""
}

func (o *Ops) noWorkerHeard(queue, consequence string) string {
	return fmt.Sprintf("no worker of %s is using the store %s, so any that is running %s; check store.url against theirs", queue, o.records.site.Location, consequence)
}

// Summary says in a sentence what is now so. Trouble says what is amiss with that.
func (p PauseResult) Summary() string {
	workers := termtext.Plural(len(p.Workers), "worker")
	switch {
	case p.DryRun && p.asked != nil:
		return fmt.Sprintf("Would pause %s, which has %s. Nothing was changed.", p.Queue, workers)
	case p.asked == nil && !p.WasPaused:
		return p.Queue + " is not paused."
	case p.DryRun:
		return fmt.Sprintf("Would resume %s, which has %s. Nothing was changed.", p.Queue, workers)
	case p.Pause == nil && p.asked != nil:
		return "The pause of " + p.Queue + " is over already."
	case p.Pause == nil:
		return fmt.Sprintf("Resumed %s: %d of %s confirmed.", p.Queue, p.Obeyed, workers)
	case !p.asked.Is(p.Pause):
		return fmt.Sprintf("%s is paused %s.", p.Queue, describePause(p.Pause))
	case len(p.Workers) == 0:
		return fmt.Sprintf("No worker of %s was stopped. One that starts with this store stays paused %s.", p.Queue, describeEnd(p.Pause))
	}
	return fmt.Sprintf("Paused %s %s: %d of %s confirmed, with %s still running.", p.Queue, describeEnd(p.Pause), p.Obeyed, workers, termtext.Plural(p.Running, "job"))
}

func describeEnd(p *board.Pause) string {
	if p.Until.IsZero() {
		return "until it is resumed"
	}
	return "until " + clockTime(p.Until)
}

func describePause(p *board.Pause) string {
	text := fmt.Sprintf("by %s since %s, %s", p.By, clockTime(p.Since), describeEnd(p))
	if p.Reason != "" {
		text += ": " + p.Reason
	}
	return text
}
