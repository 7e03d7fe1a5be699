package dlq

import (
	"context"
	"iter"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"golang.org/x/time/rate"

	"github.com/sqsward/sqsward/internal/aws/sqsclient"
	"github.com/sqsward/sqsward/worker"
)

// Restore describes the sending of letters from a file.
type Restore struct {
	Letters iter.Seq2[Letter, error]
	Count   int
	To      Queue
	Rate    float64 // messages a second; zero is no limit
	// Store, if set, is given each letter's record under the id of its copy.
	Store    worker.Store
	Progress Progress
}

// Restored is the result of a Restore.
type Restored struct {
	Outcome
	// RecordErr is why some copies have no failure record. They were still sent.
	RecordErr error  `json:"-"`
	Messages  []Copy `json:"-"`
}

// Run sends a copy of every letter. The result is valid whatever the error.
func (r Restore) Run(ctx context.Context, client *sqs.Client) (Restored, error) {
	t := tally{Outcome: Outcome{Selected: r.Count}, progress: r.Progress}
	letters := func(yield func(Outgoing, error) bool) {
		r.Letters(func(l Letter, err error) bool { return yield(Outgoing{Letter: l, To: r.To}, err) })
	}
	var copies []Copy
	var recordErr atomic.Pointer[error]
	err := newSender(sqsclient.Tune(sqsclient.Paced(client, rate.Inf), parallelSends), r.Rate).deliver(ctx, letters, func(deliveries []delivery) error {
		var ids []string
		t.sent(deliveries, func(d delivery) { ids, copies = append(ids, d.ID), append(copies, copyOf(d)) })
		t.finished(Sending, ids, nil)
		for _, d := range deliveries {
			if d.err != nil || d.Record == nil || r.Store == nil || recordErr.Load() != nil {
				continue
			}
			if err := copyRecord(context.WithoutCancel(ctx), r.Store, *d.Record, d.copyID); err != nil {
				recordErr.Store(&err)
			}
		}
		return nil
	})
	result := Restored{Outcome: t.Outcome, Messages: copies}
	if failed := recordErr.Load(); failed != nil {
		result.RecordErr = *failed
	}
	return result, err
}
