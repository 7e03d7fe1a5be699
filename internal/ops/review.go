package ops

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/htmlreport"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/store/history"
)

// reviewing gathers a review of the days since a time, beside as many days before.
type reviewing struct {
	*triage
	review  *htmlreport.Review
	entries []history.Entry
}

// newReview gives nil unless the selection is by time.
func (t *triage) newReview(ctx context.Context) *reviewing {
	if t.selection.Since.IsZero() {
		return nil
	}
	r := &reviewing{triage: t, review: htmlreport.NewReview(t.selection.Since, time.Now())}
	if store := t.store(); store == nil {
		r.review.Note("There is no store, so only the dead letters that are still in their queues are known.")
	} else if entries, err := history.List(ctx, store, r.review.EarlierStart()); err != nil {
		r.fail("the history", err)
	} else {
		r.entries = entries
	}
	return r
}

func (r *reviewing) fail(what string, err error) {
	r.warnf("the review is missing %s: %v", what, err)
	r.review.Note("This review is missing " + what + ", which could not be read.")
}

// add takes a dead-letter queue that has been read. It may be called on nil.
func (r *reviewing) add(ctx context.Context, queue deadLetters, view dlq.View) {
	if r != nil {
		var sources []queueinfo.Address
		urls, _ := queue.sources(ctx)
		for _, url := range urls {
			sources = append(sources, target.AddressOf(url))
		}
		failures, done := r.eventsOf(ctx, queue.ARN(), sources)
		r.addMessages(ctx, queue.Name, max(view.Read, view.Expected), failures, done)
	}
}

// addMessages counts each message once, however often it was sent back. Workers
// count every failure for good, and cannot know that a message is a copy.
func (r *reviewing) addMessages(ctx context.Context, dlq string, depth int, failures map[string]map[string]int, done []history.Entry) {
	split, _ := slices.BinarySearchFunc(done, r.review.Days[0], func(e history.Entry, day string) int { return cmp.Compare(board.Day(e.Started), day) })
	var repeats [2]history.Repeats
	for i, entries := range [][]history.Entry{done[:split], done[split:]} {
		var err error
		if repeats[i], err = history.RepeatsIn(ctx, r.store(), entries); err != nil {
			r.fail("which messages of "+dlq+" failed more than once", err)
		}
		subtractFailures(failures, repeats[i].Failed)
	}
	r.review.Add(dlq, depth, failures, done)
	q := &r.review.Queues[len(r.review.Queues)-1]
	for i, totals := range []*htmlreport.Totals{&q.Earlier, &q.Period} {
		totals.SentBack, totals.FailedAgain = totals.SentBack-repeats[i].SentBack, totals.FailedAgain-repeats[i].FailedAgain
	}
}

// subtractFailures takes each repeat from its own day, or from the first one after on which it can have failed.
func subtractFailures(failures, repeats map[string]map[string]int) {
	for _, day := range slices.Sorted(maps.Keys(failures)) {
		for since, causes := range repeats {
			for cause, n := range causes {
				if n = min(n, failures[day][cause]); since <= day && n > 0 {
					causes[cause] -= n
					failures[day][cause] -= n
				}
			}
		}
		maps.DeleteFunc(failures[day], func(_ string, n int) bool { return n == 0 })
	}
}

// addCleared takes the account's empty dead-letter queues in which something
// happened. It may be called on nil.
func (r *reviewing) addCleared(ctx context.Context) {
	if r == nil {
		return
	}
	for _, arn := range slices.Sorted(maps.Keys(r.cleared)) {
		if failures, done := r.eventsOf(ctx, arn, r.cleared[arn]); len(failures)+len(done) > 0 {
			r.addMessages(ctx, target.AddressOf(arn).Name, 0, failures, done)
		}
	}
}

// eventsOf gives a dead-letter queue's failures, by day and cause, and what was done to it or its sources.
func (r *reviewing) eventsOf(ctx context.Context, dlqARN string, sources []queueinfo.Address) (failures map[string]map[string]int, done []history.Entry) {
	failures = map[string]map[string]int{}
	for _, source := range sources {
		b := r.boardOf(ctx, queueinfo.Info{Address: source})
		if b == nil {
			break
		}
		days, err := b.Failures(ctx, r.review.AllDays())
		if err != nil {
			r.fail("the failures of "+source.Name, err)
		}
		addFailures(failures, days)
	}
	for _, e := range r.entries {
		pause := e.Kind == history.Pause || e.Kind == history.Resume
		if concerns(e, dlqARN) || (pause && slices.ContainsFunc(sources, func(a queueinfo.Address) bool { return concerns(e, ":"+a.Account+":"+a.Name) })) {
			done = append(done, e)
		}
	}
	return failures, done
}

func addFailures(sum map[string]map[string]int, days map[string]board.Failures) {
	for day, failures := range days {
		if sum[day] == nil {
			sum[day] = map[string]int{}
		}
		for cause, n := range failures.Causes {
			sum[day][cause] += n
		}
	}
}
