package ops

import (
	"context"
	"slices"
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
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
	r.warnf("the review lacks %s: %v", what, err)
	r.review.Note("This review lacks " + what + ", which could not be read.")
}

// add takes a dead-letter queue that has been read. It may be called on nil.
func (r *reviewing) add(ctx context.Context, queue deadLetters, view dlq.View) {
	if r == nil {
		return
	}
	failures, sources := map[string]map[string]int{}, r.sourcesOf(ctx, queue)
	for _, source := range sources {
		b := r.boardOf(ctx, source)
		if b == nil {
			break
		}
		days, err := b.Failures(ctx, r.review.AllDays())
		if err != nil {
			r.fail("the failures of "+source.Name, err)
		}
		addFailures(failures, days)
	}
	var done []history.Entry
	for _, e := range r.entries {
		pause := e.Kind == history.Pause || e.Kind == history.Resume
		if concerns(e, queue.ARN()) || (pause && slices.ContainsFunc(sources, func(a queueinfo.Address) bool { return concerns(e, ":"+a.Account+":"+a.Name) })) {
			done = append(done, e)
		}
	}
	r.review.Add(queue.Name, max(view.Read, view.Expected), failures, done)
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

// sourcesOf falls back on the queue that was named, for a caller that may not list them.
func (r *reviewing) sourcesOf(ctx context.Context, queue deadLetters) (sources []queueinfo.Address) {
	urls, _ := queueinfo.Sources(ctx, queue.via.SQS, queue.URL)
	if len(urls) == 0 && queue.via.Address.Name != "" {
		url, _ := queue.via.SourceURL(ctx)
		urls = []string{url}
	}
	for _, url := range urls {
		if address, err := queueinfo.ParseURL(url); err == nil {
			sources = append(sources, address)
		}
	}
	return sources
}
