package redrive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go"
	smithytime "github.com/aws/smithy-go/time"

	"github.com/sqsward/sqsward/internal/aws/awserr"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
)

const (
	pollInterval = time.Second
	callTimeout  = 15 * time.Second
	// outageLimit is how long calls may keep failing before a redrive gives up.
	outageLimit = 30 * time.Second
	startTries  = 4
)

var errStartInDoubt = errors.New("a move task may have started with no guard watching it; check with sqsward redrive status")

// tracker starts and follows the tasks of one redrive. SQS lists a handle only
// while its task is RUNNING, so tasks are known by when they started.
type tracker struct {
	client         *sqs.Client
	dlq            queueinfo.Info
	destinationARN string

	newest time.Time // start of the newest task seen, ours or not
	latest Task      // of ours; not Started until SQS lists it
	moved  map[time.Time]int
	first  time.Time
	// overtaken means that a task has been started from elsewhere since our latest.
	overtaken bool
}

func newTracker(client *sqs.Client, dlq queueinfo.Info, destinationARN string) *tracker {
	return &tracker{client: client, dlq: dlq, destinationARN: destinationARN, moved: map[time.Time]int{}}
}

// attach tracks the task that is active now.
func attach(ctx context.Context, client *sqs.Client, dlq queueinfo.Info) (*tracker, error) {
	tasks, err := listTasks(ctx, client, dlq.ARN())
	if err != nil {
		return nil, err
	}
	if len(tasks) == 0 || !tasks[0].Active() {
		return nil, fmt.Errorf("%w on %s", ErrNoTask, dlq.Name)
	}
	t := newTracker(client, dlq, tasks[0].DestinationARN)
	t.adopt(tasks[0])
	return t, nil
}

func (t *tracker) adopt(task Task) {
	if t.first.IsZero() {
		t.first = task.Started
	}
	t.latest, t.newest, t.moved[task.Started] = task, task.Started, task.Moved
}

func (t *tracker) totalMoved() (n int) {
	for _, moved := range t.moved {
		n += moved
	}
	return n
}

// poll updates all our tasks, because the count of one that has ended may still rise.
func (t *tracker) poll(ctx context.Context) error {
	tasks, err := listTasks(ctx, t.client, t.dlq.ARN())
	if err != nil {
		return err
	}
	for i := len(tasks) - 1; i >= 0; i-- {
		task := tasks[i]
		awaited := t.latest.Active() && t.latest.Started.IsZero() && task.Started.After(t.newest)
		if _, ours := t.moved[task.Started]; ours {
			t.moved[task.Started] = task.Moved
		}
		if awaited || task.Started.Equal(t.latest.Started) {
			t.adopt(task)
		} else if !t.latest.Started.IsZero() && task.Started.After(t.latest.Started) {
			t.overtaken = true
		}
	}
	return nil
}

// start makes one task, whatever becomes of the answer. The call has no
// idempotency token, and a small task may be over before a retry arrives, so
// the SDK must not retry it: only a listing can tell whether it took effect.
func (t *tracker) start(ctx context.Context, rate int) error {
	if err := t.refuseIfBusy(ctx); err != nil {
		return err
	}
	// An interrupted call could leave a task running that nobody knows of.
	detached := context.WithoutCancel(ctx)
	var inDoubt bool
	for try := 1; ; try++ {
		handle, err := t.callStart(detached, rate)
		if err == nil {
			t.latest = Task{Status: statusRunning, Rate: rate, DestinationARN: t.destinationARN, handle: handle}
			return nil
		}
		refused, busy := isRefusal(err), strings.Contains(err.Error(), "already a task running")
		if refused && !busy {
			return t.explainRefusal(err)
		}
		inDoubt = inDoubt || !refused
		giveUp := try == startTries
		time.Sleep(time.Duration(try) * 2 * pollInterval) // a listing may lag too
		if !inDoubt {
			if busyErr := t.refuseIfBusy(ctx); busyErr != nil || giveUp {
				return cmp.Or(busyErr, err)
			}
			continue
		}
		found, listErr := t.findStarted(detached)
		if found {
			return nil
		}
		if listErr != nil || giveUp || ctx.Err() != nil {
			return fmt.Errorf("%w: %w", errStartInDoubt, cmp.Or(listErr, err))
		}
	}
}

func (t *tracker) refuseIfBusy(ctx context.Context) error {
	tasks, err := listTasks(ctx, t.client, t.dlq.ARN())
	if err != nil || len(tasks) == 0 {
		return err
	}
	if tasks[0].Active() {
		return errBusy(t.dlq, tasks[0])
	}
	t.newest = tasks[0].Started
	return nil
}

func errBusy(dlq queueinfo.Info, task Task) error {
	return fmt.Errorf("%w on %s, with %d of %d moved", ErrTaskRunning, dlq.Name, task.Moved, task.ToMove)
}

// findStarted sits out an outage, as whatever lost the answer may not be over.
func (t *tracker) findStarted(ctx context.Context) (bool, error) {
	var calls outage
	tasks, err := listTasks(ctx, t.client, t.dlq.ARN())
	for err != nil && !calls.tooLong(err) {
		time.Sleep(pollInterval)
		tasks, err = listTasks(ctx, t.client, t.dlq.ARN())
	}
	if err != nil || len(tasks) == 0 || !tasks[0].Started.After(t.newest) {
		return false, err
	}
	t.adopt(tasks[0])
	return true, nil
}

func (t *tracker) callStart(ctx context.Context, rate int) (handle string, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	in := &sqs.StartMessageMoveTaskInput{SourceArn: aws.String(t.dlq.ARN()), MaxNumberOfMessagesPerSecond: aws.Int32(int32(rate))}
	if t.destinationARN != "" {
		in.DestinationArn = &t.destinationARN
	}
	out, err := t.client.StartMessageMoveTask(ctx, in, func(o *sqs.Options) { o.Retryer = aws.NopRetryer{} })
	if err != nil {
		return "", err
	}
	return aws.ToString(out.TaskHandle), nil
}

// isRefusal reports whether SQS answered, and would answer the same again.
func isRefusal(err error) bool {
	_, answered := errors.AsType[smithy.APIError](err)
	return answered && !retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool()
}

func (t *tracker) explainRefusal(err error) error {
	switch text := err.Error(); {
	case strings.Contains(text, "configured as a Dead Letter Queue"):
		return errNotADLQ(t.dlq)
	case strings.Contains(text, "DestinationArn"):
		return fmt.Errorf("%w: the destination %s does not exist; make it with sqsward setup, or name another", ErrInvalid, t.destinationARN)
	case awserr.IsAccessDenied(err):
		return fmt.Errorf("%w (a task also needs sqs:ReceiveMessage, sqs:DeleteMessage and sqs:GetQueueAttributes on %s, and sqs:SendMessage on the destination; "+
			"if a queue policy admits only one VPC, run this inside it)", err, t.dlq.Name)
	}
	return err
}

// cancel asks a running task to stop. Most refusals mean that it has just
// ended by itself, which the next poll will show.
func (t *tracker) cancel(ctx context.Context) error {
	if t.latest.Status != statusRunning {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := t.client.CancelMessageMoveTask(ctx, &sqs.CancelMessageMoveTaskInput{TaskHandle: &t.latest.handle})
	return err
}

func (t *tracker) cancelAndWait(ctx context.Context) error {
	var calls outage
	for t.latest.Active() {
		err := t.cancel(ctx)
		if !awserr.IsAccessDenied(err) {
			err = cmp.Or(err, smithytime.SleepWithContext(ctx, pollInterval), t.poll(ctx))
		}
		if t.latest.Active() && (calls.tooLong(err) || ctx.Err() != nil) {
			return fmt.Errorf("the task on %s may still be moving messages, so run sqsward redrive cancel: %w", t.dlq.Name, cmp.Or(err, ctx.Err()))
		}
	}
	return nil
}

// outage times a run of failed calls.
type outage struct{ since time.Time }

// tooLong notes the result of a call, and reports whether to give up.
func (o *outage) tooLong(err error) bool {
	switch {
	case err == nil:
		o.since = time.Time{}
		return false
	case o.since.IsZero():
		o.since = time.Now()
	}
	return awserr.IsAccessDenied(err) || time.Since(o.since) >= outageLimit
}
