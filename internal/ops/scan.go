package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/worker"
)

// Reading is the part of a request that says which dead letters to read.
type Reading struct {
	Selection
	// AllowChained permits a dead-letter queue that has one of its own.
	AllowChained bool
}

// Plan is what a replay or a discard is about to do.
type Plan struct {
	dlq.Plan
	File string // a discard's archive
}

// errDryRun ends a replay or a discard once its plan has been reviewed.
var errDryRun = errors.New("dry run")

// triage is one use case at work on dead letters.
type triage struct {
	*Ops
	Hooks
	selection    dlq.Selection
	allowChained bool
	// awaitCounts is for the use cases that fail after a partial view.
	awaitCounts bool
	store       func() worker.Store
}

func (o *Ops) triage(ctx context.Context, r Reading, h Hooks) (*triage, error) {
	selection, err := o.Compile(r.Selection)
	return &triage{
		Ops: o, Hooks: h, selection: selection, allowChained: r.AllowChained,
		store: sync.OnceValue(func() worker.Store { return o.records.forReading(ctx, h) }),
	}, err
}

// deadLetters is a dead-letter queue, with the queue by which it was found.
type deadLetters struct {
	queueinfo.Info
	via *target.Queue
}

// sources gives the URLs of the queues that use it. The one that was named is among them, even if they cannot be listed.
func (queue deadLetters) sources(ctx context.Context) ([]string, error) {
	urls, err := queueinfo.Sources(ctx, queue.via.SQS, queue.URL)
	if url, _ := queue.via.SourceURL(ctx); url != "" && !slices.ContainsFunc(urls, func(other string) bool { return target.AddressOf(other).Same(target.AddressOf(url)) }) {
		urls = append(urls, url)
	}
	return urls, err
}

// eachDLQ calls do once for each dead-letter queue, however many queues share it.
func (o *Ops) eachDLQ(ctx context.Context, do func(deadLetters) error) error {
	var done []string
	return o.finder.Each(ctx, func(t *target.Queue) error {
		queue, err := t.DLQ(ctx)
		if err != nil || slices.Contains(done, queue.ARN()) {
			return err
		}
		done = append(done, queue.ARN())
		return do(deadLetters{queue, t})
	})
}

// oneDLQ is for the use cases that act on a single queue.
func (o *Ops) oneDLQ(ctx context.Context) (deadLetters, error) {
	t, err := o.finder.One(ctx)
	if err != nil {
		return deadLetters{}, err
	}
	queue, err := t.DLQ(ctx)
	return deadLetters{queue, t}, err
}

// awaitTurn lets one scan run at a time under a key, such as its queue's ARN, since each
// hides messages from the others. One that had to wait reads the queue's counts anew.
func (o *Ops) awaitTurn(ctx context.Context, key string, queue *deadLetters) (done func(), err error) {
	entry, _ := o.scans.LoadOrStore(key, make(chan struct{}, 1))
	turn := entry.(chan struct{})
	done = func() { <-turn }
	select {
	case turn <- struct{}{}:
		return done, nil
	default:
	}
	select {
	case turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if queue.Info, err = queueinfo.Read(ctx, queue.via.SQS, queue.URL); err != nil {
		done()
		return nil, err
	}
	return done, nil
}

// scan runs work on a scan of queue, and releases the messages whatever happens.
func (t *triage) scan(ctx context.Context, queue deadLetters, work func(context.Context, *dlq.Scan) error) (dlq.View, error) {
	endTurn, err := t.awaitTurn(ctx, queue.ARN(), &queue)
	if err != nil {
		return dlq.View{}, err
	}
	defer endTurn()
	options := dlq.Options{Store: t.store(), Progress: t.Progress, AllowChained: t.allowChained, AwaitCounts: t.awaitCounts}
	ctx, done := t.busy(ctx)
	defer done()
	scan, err := dlq.Open(ctx, queue.via.SQS, queue.Info, options)
	switch {
	case errors.Is(err, dlq.ErrChained):
		return dlq.View{}, problem.Hintf(problem.AllowChained, "%w", err)
	case errors.Is(err, dlq.ErrMoveTask):
		return dlq.View{}, queue.via.Problem(problem.Failed, problem.AwaitRedrive, err)
	case err != nil:
		return dlq.View{}, err
	}
	switch err = work(ctx, scan); {
	case errors.Is(err, errDryRun):
		err = nil
	case errors.Is(err, context.Canceled):
		err = context.Canceled // without the name of whichever call it cut short
	}
	err = errors.Join(err, scan.Close(ctx))
	return scan.View(), err
}

// read visits the selected letters of queue, and warns of what it could not see.
func (t *triage) read(ctx context.Context, queue deadLetters, visit func(dlq.Letter) error) (dlq.View, error) {
	view, err := t.scan(ctx, queue, func(ctx context.Context, scan *dlq.Scan) error { return scan.Select(ctx, t.selection, visit) })
	if err == nil {
		t.warnAll(view.Warnings)
	}
	return view, err
}

// reviewAndRecord hands a plan to the front end, and ends a dry run there. If
// there is work to do, it begins its entry in the history.
func (t *triage) reviewAndRecord(ctx context.Context, plan Plan, dryRun bool, record *recording) (err error) {
	if t.Review != nil {
		err = t.Review(plan)
	}
	if err == nil && dryRun {
		return errDryRun
	}
	if err == nil && plan.Count > 0 {
		record.Selected = plan.Count
		record.begin(ctx)
	}
	return err
}

// WhyPartial says how much of a partial view was read, and why no more.
func WhyPartial(view dlq.View) string {
	if view.Read >= view.Expected {
		return view.Reason
	}
	return fmt.Sprintf("%s of about %s were read; %s", termtext.Count(view.Read), termtext.Count(view.Expected), view.Reason)
}

// refusingOtherSources gives the check of each letter for work that alters, redirects or deletes.
// Whoever names one queue does not mean the letters of others that share its dead-letter queue.
func (queue deadLetters) refusingOtherSources(by Selection) func(dlq.Letter) error {
	named := queue.via.Address.Name
	return func(l dlq.Letter) error {
		if named == "" || len(by.Sources)+len(by.IDs) > 0 || l.Source == "" || l.Source == named {
			return nil
		}
		err := fmt.Errorf("%s is shared, and the selection takes in dead letters of %s as well as those of %s", queue.Name, l.Source, named)
		return &problem.Error{Kind: problem.Refused, Hint: problem.ChooseSource, Err: err, Subject: named}
	}
}

// LeftUndone says what a replay, a discard or an export did not get done, and is nil
// if that is nothing. The verb says what was done, such as "replayed".
func LeftUndone(view dlq.View, outcome dlq.Outcome, verb string) error {
	var undone []error
	for _, text := range view.Unmatched {
		undone = append(undone, errors.New(text))
	}
	if outcome.Left() > 0 {
		undone = append(undone, fmt.Errorf("%s of %s selected were not %s, and are still in %s", termtext.Count(outcome.Left()), termtext.Count(outcome.Selected), verb, view.DLQ))
	}
	if outcome.Undeleted > 0 {
		undone = append(undone, fmt.Errorf("%s were copied but may still be in %s, so a second run would copy them again", termtext.Count(outcome.Undeleted), view.DLQ))
	}
	if view.Partial {
		undone = append(undone, fmt.Errorf("the view of %s was partial: %s", view.DLQ, WhyPartial(view)))
	}
	if len(undone) == 0 {
		return nil
	}
	return problem.Troublef("%w", errors.Join(undone...))
}
