package ops

import (
	"context"
	"io"
	"time"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/htmlreport"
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
}

// Report writes one page for all queues. A page that silently lacked a queue
// would mislead, so one failure means no page.
func (o *Ops) Report(ctx context.Context, r ReportRequest, h Hooks, stream io.Writer) (Reported, error) {
	result, page := Reported{File: r.File}, htmlreport.Report{Selection: r.Described, HideBodies: r.HideBodies, HideErrors: r.HideErrors}
	t, err := o.triage(ctx, r.Reading, h)
	if err != nil {
		return result, err
	}
	err = o.write(ctx, r.Output, stream, func(w io.Writer) error {
		err := o.eachDLQ(ctx, func(queue deadLetters) (err error) {
			q := &htmlreport.Queue{}
			q.View, err = t.read(ctx, queue, q.Add)
			page.Queues, result.Queues = append(page.Queues, q), append(result.Queues, q.View)
			result.Total += q.Len()
			return err
		})
		if err != nil {
			return err
		}
		page.Now = time.Now()
		return page.Write(w)
	})
	return result, err
}
