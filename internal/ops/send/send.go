package send

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqsward/sqsward/internal/aws/sqsrules"
	"github.com/sqsward/sqsward/internal/text/textfile"
)

const (
	parallelBatches = 8
	// linger is how long a message from a slow pipe waits for others to share its call.
	linger         = 200 * time.Millisecond
	entryAttempts  = 5
	firstRetryWait = 100 * time.Millisecond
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
	s := &sender{Template: t, client: client, onSent: onSent, stop: stop, result: Result{Failed: []Failure{}}}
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
	items := make(chan item, maxEntries)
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
			if err = s.take(ctx, next); len(s.batch) == 1 {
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
	if next.err != nil || len(s.batch) == maxEntries || s.batchBytes+size > sqsrules.MaxSize {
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
		// A cancelled call would leave it unknown whether its messages arrived.
		if err := s.deliver(context.WithoutCancel(ctx), batch); err != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.fatal = cmp.Or(s.fatal, err)
			s.stop(err)
		}
	})
	return nil
}

// deliver sends a batch, and again those entries that failed through no fault
// of their own. Its error means that sending must stop.
func (s *sender) deliver(ctx context.Context, batch []Message) (stopped error) {
	for attempt := 1; len(batch) > 0; attempt++ {
		if attempt > 1 {
			time.Sleep(firstRetryWait << (attempt - 2))
		}
		refused, err := s.call(ctx, batch)
		if err != nil {
			s.fail("the call failed", batch...)
			return err
		}
		var again []Message
		for i, refusal := range refused {
			// Once a later message is in, sending this one again would reorder its group.
			reorders := s.queue.FIFO() && (stopped != nil || slices.Contains(refused[i:], nil))
			switch {
			case refusal == nil:
			case !refusal.SenderFault && attempt < entryAttempts && !reorders:
				again = append(again, batch[i])
			default:
				s.fail(fmt.Sprintf("%s (%s)", aws.ToString(refusal.Message), aws.ToString(refusal.Code)), batch[i])
				if s.queue.FIFO() {
					stopped = errOrder
				}
			}
		}
		batch = again
	}
	return stopped
}

// call gives, for each message, nil if it was accepted and otherwise why not.
func (s *sender) call(ctx context.Context, batch []Message) ([]*types.BatchResultErrorEntry, error) {
	in := &sqs.SendMessageBatchInput{QueueUrl: &s.queue.URL}
	for i, m := range batch {
		in.Entries = append(in.Entries, s.entry(i, m))
	}
	out, err := s.client.SendMessageBatch(ctx, in)
	if err != nil {
		return nil, err
	}
	answers := map[string]*types.BatchResultErrorEntry{}
	for _, refusal := range out.Failed {
		answers[aws.ToString(refusal.Id)] = &refusal
	}
	s.mu.Lock()
	for _, accepted := range out.Successful {
		answers[aws.ToString(accepted.Id)] = nil
		s.accept(aws.ToString(accepted.MessageId))
	}
	s.mu.Unlock()
	s.onSent(len(out.Successful))
	refused := make([]*types.BatchResultErrorEntry, len(batch))
	for i := range batch {
		var answered bool
		if refused[i], answered = answers[strconv.Itoa(i)]; !answered {
			refused[i] = &types.BatchResultErrorEntry{Code: new("NoAnswer"), Message: new("the server did not say"), SenderFault: true}
		}
	}
	return refused, nil
}

// accept needs s.mu.
func (s *sender) accept(messageID string) {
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

func (s *sender) fail(reason string, messages ...Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range messages {
		s.result.Failed = append(s.result.Failed, Failure{Line: m.Line, Error: reason})
	}
}

func (s *sender) reach(line int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.result.LastLine = line
}
