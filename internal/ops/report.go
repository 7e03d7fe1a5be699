package ops

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/htmlreport"
	"github.com/sqsward/sqsward/internal/problem"
)

// ReportRequest asks for an HTML page about dead letters.
type ReportRequest struct {
	Reading
	Output
	Described  string // the selection in the user's own words, for the page
	HideBodies bool
	HideErrors bool
}

// Reported is the result of a report.
type Reported struct {
	File   string     `json:"file"`
	Queues []dlq.View `json:"queues"`
	Total  int        `json:"total"`
	// LeftOut says why each queue that is not on the page is not.
	LeftOut []string `json:"left_out,omitempty"`
	// Review is set if the selection is by time.
	Review  *htmlreport.Review `json:"review,omitempty"`
	Written bool               `json:"-"`
}

// Report writes one page for all queues. The page names any that could not be
// read, and the error does too. If none could be read, there is no page.
func (o *Ops) Report(ctx context.Context, r ReportRequest, h Hooks, stream io.Writer) (Reported, error) {
	r.HideErrors = r.HideErrors || r.HideBodies // an error can quote a body
	if r.HideErrors && (r.Where != "" || len(r.Contains)+len(r.Errors) > 0) {
		r.Described = "a search that is not shown, because it can quote a message"
	}
	result, page := Reported{File: r.File, Queues: []dlq.View{}, LeftOut: slices.Clone(o.leftOut)}, htmlreport.Report{Selection: r.Described, HideBodies: r.HideBodies, HideErrors: r.HideErrors}
	t, err := o.triage(ctx, r.Reading, h.inTurn())
	if err != nil {
		return result, err
	}
	if t.selection.Where != nil && r.HideErrors {
		t.selection.Where = withoutQuotes(t.selection.Where)
	}
	type scanned struct {
		queue deadLetters
		part  *htmlreport.Queue
	}
	review := t.newReview(ctx)
	if review != nil {
		result.Review, page.Review = review.review, review.review
	}
	var unread error
	err = o.write(ctx, r.Output, stream, func(w io.Writer) error {
		all, err := readMany(ctx, t, func(ctx context.Context, t *triage, queue deadLetters) (_ scanned, err error) {
			part, wasSentBack := &htmlreport.Queue{}, sentBackBefore(ctx, t.store())
			countTraits := o.countingTraits(&part.Traits)
			part.View, err = t.read(ctx, queue, func(l dlq.Letter) error {
				if !r.HideBodies {
					countTraits(l)
				}
				if wasSentBack(l) {
					part.SentBack++
				}
				part.Add(l)
				return nil
			})
			return scanned{queue, part}, err
		})
		for _, s := range all {
			page.Queues, result.Queues = append(page.Queues, s.part), append(result.Queues, s.part.View)
			result.Total += s.part.Len()
			review.add(ctx, s.queue, s.part.View)
		}
		if err != nil && (len(page.Queues) == 0 || ctx.Err() != nil) {
			return err
		}
		review.addCleared(ctx)
		if r.HideErrors && result.Review != nil {
			dropSearches(result.Review)
		}
		unread = result.leaveOut(err, h)
		page.Now, page.LeftOut = time.Now(), result.LeftOut
		return page.Write(w)
	})
	result.Written = err == nil
	return result, errors.Join(err, unread)
}

// dropSearches leaves out what operators selected and edited by, which can quote a message.
func dropSearches(review *htmlreport.Review) {
	for _, queue := range review.Queues {
		for i := range queue.Operations {
			queue.Operations[i].Selection, queue.Operations[i].Edit = "", ""
		}
	}
}

// withoutQuotes keeps the text of a condition's failure, which can quote a message, off the page.
func withoutQuotes(where func(context.Context, dlq.Letter) (bool, error)) func(context.Context, dlq.Letter) (bool, error) {
	return func(ctx context.Context, l dlq.Letter) (bool, error) {
		match, err := where(ctx, l)
		if err != nil && !dlq.EndsWork(err) {
			err = errors.New("it is not shown, because it can quote a message; list the dead letters with the same condition to see it")
		}
		return match, err
	}
}

// leaveOut notes the failure of each queue, and gives those that may hide dead
// letters. A queue with no dead-letter queue hides none.
func (r *Reported) leaveOut(err error, h Hooks) (unread error) {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return err
	}
	for _, failure := range joined.Unwrap() {
		r.LeftOut = append(r.LeftOut, failure.Error())
		if known, ok := errors.AsType[*problem.Error](failure); ok && known.Hint == problem.MakeDLQ {
			h.warnf("%v, so it is left out", known)
		} else {
			unread = errors.Join(unread, failure)
		}
	}
	return unread
}
