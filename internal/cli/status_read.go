package cli

import (
	"context"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/alarms"
	"github.com/sqsward/sqsward/internal/aws/awsenv"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/redrive"
)

// statusExtrasTimeout keeps a CloudWatch that cannot be reached from holding up the depths.
const statusExtrasTimeout = 5 * time.Second

type statusReport struct {
	Time   time.Time     `json:"time"`
	Queues []queueStatus `json:"queues"`
	Error  string        `json:"error,omitempty"` // only with --watch
}

type queueStatus struct {
	Source      *queueFigures  `json:"source"` // nil if only --dlq was given
	DLQ         *queueFigures  `json:"dlq"`
	MaxReceives int            `json:"max_receives"` // zero without a redrive policy
	Alarms      []alarms.Alarm `json:"alarms"`
	MoveTask    *redrive.Task  `json:"move_task"`
	// Unread says why "dlq", "alarms" or "move_task" could not be read.
	Unread map[string]string `json:"unread,omitempty"`

	selector, dlqSelector string
	fedBy                 string // a source of the queue, if --queue named a DLQ by mistake
}

type queueFigures struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	ARN  string `json:"arn"`
	queueinfo.Depth
	VisibilitySeconds int `json:"visibility_seconds"`
	RetentionSeconds  int `json:"retention_seconds"`
}

func figuresOf(queue queueinfo.Info) *queueFigures {
	return &queueFigures{
		Name: queue.Name, URL: queue.URL, ARN: queue.ARN(), Depth: queue.Depth,
		VisibilitySeconds: int(queue.Visibility.Seconds()), RetentionSeconds: int(queue.Retention.Seconds()),
	}
}

// readStatus reports on the queues that could be read, and fails for the rest.
func (a *app) readStatus(ctx context.Context) (statusReport, error) {
	report := statusReport{Time: time.Now().UTC().Truncate(time.Second), Queues: []queueStatus{}}
	err := a.eachTarget(ctx, func(t *target) error {
		status, err := readQueueStatus(ctx, t)
		if err == nil {
			status.selector, status.dlqSelector = t.selector(), t.selector()
			if t.givenDLQ != "" { // it need not be the source's own
				status.dlqSelector = (&target{givenDLQ: t.givenDLQ, where: t.where}).selector()
			}
			report.Queues = append(report.Queues, status)
		}
		return err
	})
	return report, err
}

func readQueueStatus(ctx context.Context, t *target) (queueStatus, error) {
	status := queueStatus{Alarms: []alarms.Alarm{}, Unread: map[string]string{}}
	dlqAddress := t.dlqAddress
	if t.address.Name != "" {
		source, err := t.source(ctx)
		if err != nil {
			return status, err
		}
		status.Source = figuresOf(source)
		if source.Redrive != nil {
			status.MaxReceives = source.Redrive.MaxReceives
			if dlqAddress.Name == "" {
				dlqAddress = source.Redrive.DLQ
			}
		} else if sources, _ := queueinfo.Sources(ctx, t.sqs, source.URL); len(sources) > 0 { // if refused, the general advice holds
			status.fedBy = addressOf(sources[0]).Name
		}
	}
	if dlqAddress.Name == "" {
		return status, nil
	}
	dlq, err := queueinfo.Find(ctx, t.sqs, dlqAddress)
	if err != nil && t.dlqAddress.Name != "" {
		return status, err
	} else if err != nil {
		status.noteUnread("dlq", err)
		return status, ctx.Err()
	}
	status.DLQ = figuresOf(dlq)
	status.readExtras(ctx, t)
	return status, ctx.Err()
}

func (s *queueStatus) readExtras(ctx context.Context, t *target) {
	ctx, cancel := context.WithTimeout(ctx, statusExtrasTimeout)
	defer cancel()
	var reading sync.WaitGroup
	var taskErr error
	reading.Go(func() { s.MoveTask, taskErr = readLatestTask(ctx, t.sqs, s.DLQ.URL) })
	found, alarmsErr := alarms.New(t.aws).Status(ctx, alarms.Config{Queue: t.name(), DLQ: s.DLQ.Name})
	reading.Wait()
	s.Alarms = append(s.Alarms, found...)
	s.noteUnread("alarms", alarmsErr)
	s.noteUnread("move_task", taskErr)
}

func (s *queueStatus) noteUnread(part string, err error) {
	if err != nil {
		s.Unread[part] = awsenv.Explain(err).Error()
	}
}

func readLatestTask(ctx context.Context, client *sqs.Client, dlqURL string) (*redrive.Task, error) {
	r, err := redrive.New(client, redrive.Config{DLQURL: dlqURL})
	if err != nil {
		return nil, err
	}
	tasks, err := r.Tasks(ctx)
	if err != nil || len(tasks) == 0 {
		return nil, err
	}
	return &tasks[0], nil
}
