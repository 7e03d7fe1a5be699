package send

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/time/rate"

	"github.com/sqsward/sqsward/internal/aws/sqsbatch"
	"github.com/sqsward/sqsward/internal/aws/sqsclient"
	"github.com/sqsward/sqsward/internal/text/textfile"
)

const (
	parallelBatches = 8
	// linger is how long a message from a slow pipe waits for others to share its call.
	linger = 200 * time.Millisecond
)

var errOrder = errors.New("stopped, to keep the FIFO group in order")

// Result accounts for every line up to LastLine: it was blank, sent, or is in Failed.
type Result struct {
	Sent     int       `json:"sent"`
	Failed   []Failure `json:"failed"`
	LastLine int       `json:"last_line"`
	// Duplicates counts those of Sent that SQS dropped as repeats of an earlier line.
	Duplicates int `json:"duplicates,omitempty"`
	// MessageID is set if exactly one message was sent.
	MessageID string `json:"message_id,omitempty"`
}

// Failure is a line that SQS did not confirm.
type Failure struct {
	Line  int    `json:"line"`
	Error string `json:"error"`
}

// Send sends input, and calls onSent, from any goroutine, as messages are
// accepted. It ends early, with an error, when ctx ends or a whole call fails,
// and on a FIFO queue at any failure. Calls under way are always waited for.
func (t *Template) Send(ctx context.Context, client *sqs.Client, input Input, onSent func(int)) (Result, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s := &sender{Template: t, client: sqsclient.Paced(client, rate.Inf), onSent: onSent, stop: stop, result: Result{Failed: []Failure{}}}
	s.slots = make(chan struct{}, parallelBatches)
	if t.queue.FIFO() {
		s.slots = make(chan struct{}, 1)
	}
	if t.queue.FIFO() && t.dedupID == "" {
		s.seen = map[string]bool{}
	}
	err := s.run(ctx, readAhead(ctx, input))
	s.calls.Wait()
	slices.SortFunc(s.result.Failed, func(a, b Failure) int { return a.Line - b.Line })
	if s.result.Sent != 1 {
		s.result.MessageID = ""
	}
	return s.result, cmp.Or(s.fatal, err)
}

type item struct {
	Message
	err error
}

// readAhead reads on a goroutine of its own, because a read cannot be cancelled.
func readAhead(ctx context.Context, input Input) <-chan item {
	items := make(chan item, sqsbatch.MaxEntries)
	go func() {
		for m, err := range input {
			select {
			case items <- item{m, err}:
			case <-ctx.Done():
				return // left open, so that this is not taken for the end of the input
			}
		}
		close(items)
	}()
	return items
}

type sender struct {
	*Template
	client *sqs.Client
	onSent func(int)
	stop   context.CancelCauseFunc
	slots  chan struct{}
	calls  sync.WaitGroup

	batch      []Message
	batchBytes int

	mu     sync.Mutex
	result Result
	fatal  error
	seen   map[string]bool // message ids, if the queue deduplicates by content
}

func (s *sender) run(ctx context.Context, items <-chan item) error {
	var due <-chan time.Time
	for {
		var err error
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-due:
			err = s.flush(ctx)
		case next, more := <-items:
			if !more {
				return s.flush(ctx)
			}
			err = s.take(ctx, next)
			if len(s.batch) == 1 {
				due = time.After(linger)
			}
		}
		if err != nil {
			return err
		}
	}
}

func (s *sender) take(ctx context.Context, next item) error {
	size := len(next.Body) + s.overhead
	if next.err != nil || len(s.batch) == sqsbatch.MaxEntries || s.batchBytes+size > sqsbatch.MaxBytes {
		if err := s.flush(ctx); err != nil {
			return err
		}
	}
	if next.err == nil {
		s.batch, s.batchBytes = append(s.batch, next.Message), s.batchBytes+size
		return nil
	}
	refusal, ok := errors.AsType[*textfile.LineError](next.err)
	if !ok {
		return next.err
	}
	s.fail(refusal.Reason, next.Message)
	s.reach(next.Line)
	if s.queue.FIFO() {
		return errOrder
	}
	return nil
}

func (s *sender) flush(ctx context.Context) error {
	if len(s.batch) == 0 {
		return nil
	}
	s.slots <- struct{}{}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	batch := s.batch
	s.batch, s.batchBytes = nil, 0
	s.reach(batch[len(batch)-1].Line)
	s.calls.Go(func() {
		defer func() { <-s.slots }()
		if err := s.deliver(ctx, batch); err != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.fatal = cmp.Or(s.fatal, err)
			s.stop(err)
		}
	})
	return nil
}

// deliver sends a batch. Its error means that sending must stop.
func (s *sender) deliver(ctx context.Context, batch []Message) error {
	var entries []types.SendMessageBatchRequestEntry
	for _, m := range batch {
		entries = append(entries, s.entry(m))
	}
	results, err := sqsbatch.Send(ctx, s.client, s.queue.URL, entries)
	sent := 0
	for i, result := range results {
		switch refusal, refused := errors.AsType[sqsbatch.EntryError](result.Err); {
		case result.Err == nil:
			sent++
			s.accept(result.MessageID)
		case refused:
			s.fail(fmt.Sprintf("%s (%s)", aws.ToString(refusal.Message), aws.ToString(refusal.Code)), batch[i])
		default:
			s.fail("the call failed", batch[i])
		}
	}
	s.onSent(sent)
	if err == nil && sent < len(batch) && s.queue.FIFO() {
		return errOrder
	}
	return err
}

func (s *sender) accept(messageID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.result.Sent++
	s.result.MessageID = messageID
	if s.seen == nil {
		return
	}
	// SQS answers a repeat with the id of the first.
	if s.seen[messageID] {
		s.result.Duplicates++
	}
	s.seen[messageID] = true
}

func (s *sender) fail(reason string, m Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.result.Failed = append(s.result.Failed, Failure{Line: m.Line, Error: reason})
}

func (s *sender) reach(line int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.result.LastLine = line
}
