package redrive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/internal/aws/awserr"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/problem"
)

const (
	statusRunning    = "RUNNING"
	statusCancelling = "CANCELLING"
	statusCompleted  = "COMPLETED"
	statusCancelled  = "CANCELLED"

	longestTask = 36 * time.Hour
)

// Task is a message move task as SQS reports it. Its counts can lag, even
// after it has ended.
type Task struct {
	Status         string    `json:"status"` // RUNNING, CANCELLING, COMPLETED, CANCELLED or FAILED
	Started        time.Time `json:"started,omitzero"`
	Moved          int       `json:"moved"`
	ToMove         int       `json:"to_move"`
	Rate           int       `json:"rate,omitempty"`            // zero if SQS chooses
	DestinationARN string    `json:"destination_arn,omitempty"` // empty if each message goes to its own source
	FailureReason  string    `json:"failure_reason,omitempty"`  // SQS's code
	Advice         string    `json:"advice,omitempty"`          // what the failure means, and what to do

	handle string       // listed only while RUNNING
	hint   problem.Hint // how a front end ends Advice
}

// Active reports whether the task may still move messages.
func (t Task) Active() bool { return t.Status == statusRunning || t.Status == statusCancelling }

// Tasks lists the queue's last ten tasks, the newest first.
func (r *Redrive) Tasks(ctx context.Context) ([]Task, error) {
	dlq, err := r.read(ctx, r.cfg.DLQURL)
	if err != nil {
		return nil, err
	}
	return listTasks(ctx, r.client, dlq.ARN())
}

// Cancel cancels the active task and waits for its final status, as it goes
// on moving for a while. What has moved stays moved. With a Store it also ends a
// redrive that is between two tasks; if no task ran, the error is still ErrNoTask.
func (r *Redrive) Cancel(ctx context.Context) (Task, error) {
	dlq, err := r.read(ctx, r.cfg.DLQURL)
	if err != nil {
		return Task{}, err
	}
	running := r.askToEnd(ctx, dlq)
	var task Task
	tasks, err := attach(ctx, r.client, dlq)
	if err == nil {
		err = tasks.cancelAndWait(ctx)
		task = tasks.latest
	}
	if running && (err == nil || errors.Is(err, ErrNoTask)) {
		err = cmp.Or(r.awaitEnd(ctx, dlq), err)
	}
	r.countAbandoned(ctx, dlq)
	return task, err
}

func (r *Redrive) read(ctx context.Context, queueURL string) (queueinfo.Info, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return queueinfo.Read(ctx, r.client, queueURL)
}

func listTasks(ctx context.Context, client *sqs.Client, dlqARN string) ([]Task, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	out, err := client.ListMessageMoveTasks(ctx, &sqs.ListMessageMoveTasksInput{SourceArn: &dlqARN, MaxResults: aws.Int32(10)})
	if answer, ok := errors.AsType[*awshttp.ResponseError](err); ok && answer.HTTPStatusCode() >= http.StatusInternalServerError {
		return nil, fmt.Errorf("%w (if this server has no move tasks, as moto has none, sqsward dlq replay moves messages without one)", err)
	}
	if err != nil {
		return nil, err
	}
	tasks := make([]Task, len(out.Results))
	for i, listed := range out.Results {
		tasks[i] = Task{
			Status:         aws.ToString(listed.Status),
			Started:        time.UnixMilli(listed.StartedTimestamp).UTC(),
			Moved:          int(listed.ApproximateNumberOfMessagesMoved),
			ToMove:         int(aws.ToInt64(listed.ApproximateNumberOfMessagesToMove)),
			Rate:           int(aws.ToInt32(listed.MaxNumberOfMessagesPerSecond)),
			DestinationARN: aws.ToString(listed.DestinationArn),
			FailureReason:  aws.ToString(listed.FailureReason),
			handle:         aws.ToString(listed.TaskHandle),
		}
		tasks[i].Advice, tasks[i].hint = advise(tasks[i])
	}
	slices.SortStableFunc(tasks, func(a, b Task) int { return b.Started.Compare(a.Started) })
	return tasks, nil
}

// advise explains a task that failed.
func advise(t Task) (string, problem.Hint) {
	switch reason := t.FailureReason; {
	case t.Active() || t.Status == statusCompleted || t.Status == statusCancelled:
		return "", problem.NoHint
	case strings.Contains(reason, "CouldNotDetermineMessageSource"):
		return "a dead letter was put there by SendMessage, SNS or Lambda, so SQS does not know where it came from; redrive again, " +
			"and name a destination queue", problem.NameDestination
	case strings.Contains(reason, "NonExistentQueue"), strings.Contains(reason, "QueueDoesNotExist"):
		return "the queue that the messages were going to no longer exists; create it again with sqsward setup, " +
			"or redrive again and name another destination queue", problem.NameDestination
	case strings.Contains(strings.ToUpper(reason), "KMS"):
		return "the task could not use a KMS key; the key must be enabled, " +
			"and the caller needs kms:Decrypt on the keys of both queues and kms:GenerateDataKey on the destination's", problem.NoHint
	case awserr.MeansAccessDenied(reason):
		return "the task uses the permissions of whoever started it, who needs sqs:ReceiveMessage, " +
			"sqs:DeleteMessage and sqs:GetQueueAttributes on the dead-letter queue, sqs:SendMessage on the destination, and the use of their KMS keys; " +
			"a queue policy that denies by aws:SourceVpc must exempt aws:CalledViaLast = sqs.amazonaws.com", problem.NoHint
	}
	return fmt.Sprintf("what has not moved is still in the dead-letter queue, so it is safe to start again; "+
		"a task may last %.0f hours at most, so use a higher rate if it ran out of time", longestTask.Hours()), problem.NoHint
}
