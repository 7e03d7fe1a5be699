package ops

import (
	"context"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/alarms"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/redrive"
)

// statusExtrasTimeout keeps a CloudWatch that cannot be reached from holding up the depths.
const statusExtrasTimeout = 5 * time.Second

// Status is a reading of every queue, which receives no message.
type Status struct {
	Time   time.Time     `json:"time"`
	Queues []QueueStatus `json:"queues"`
	Error  string        `json:"error,omitempty"` // set by a watcher that goes on after a failure
}

// QueueStatus is one queue with its dead-letter queue.
type QueueStatus struct {
	Source      *QueueFigures  `json:"source"` // nil if only a dead-letter queue was named
	DLQ         *QueueFigures  `json:"dlq"`
	MaxReceives int            `json:"max_receives"` // zero without a redrive policy
	Alarms      []alarms.Alarm `json:"alarms"`
	MoveTask    *redrive.Task  `json:"move_task"`
	// Fleet and Redrive come from the store, and are nil if it has nothing to say.
	Fleet   *Fleet        `json:"fleet,omitempty"`
	Redrive *RedriveState `json:"redrive,omitempty"`
	// Unread says why "dlq", "alarms", "move_task" or "board" could not be read.
	Unread map[string]string `json:"unread,omitempty"`

	Ref   Ref    `json:"-"`
	FedBy string `json:"-"` // a source of the queue, if a DLQ was named by mistake

	explain func(error) error
}

// QueueFigures is what SQS says of one queue.
type QueueFigures struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	ARN  string `json:"arn"`
	queueinfo.Depth
	VisibilitySeconds int `json:"visibility_seconds"`
	RetentionSeconds  int `json:"retention_seconds"`
}

func figuresOf(queue queueinfo.Info) *QueueFigures {
	return &QueueFigures{
		Name: queue.Name, URL: queue.URL, ARN: queue.ARN(), Depth: queue.Depth,
		VisibilitySeconds: int(queue.Visibility.Seconds()), RetentionSeconds: int(queue.Retention.Seconds()),
	}
}

// Status reports on the queues that could be read, and fails for the rest.
func (o *Ops) Status(ctx context.Context) (Status, error) {
	report := Status{Time: time.Now().UTC().Truncate(time.Second), Queues: []QueueStatus{}}
	err := o.finder.Each(ctx, func(t *target.Queue) error {
		status, err := o.readQueueStatus(ctx, t)
		if err == nil {
			o.readBoards(ctx, &status)
			report.Queues = append(report.Queues, status)
		}
		return err
	})
	return report, err
}

func (o *Ops) readQueueStatus(ctx context.Context, t *target.Queue) (QueueStatus, error) {
	status := QueueStatus{Ref: t.Ref, Alarms: []alarms.Alarm{}, Unread: map[string]string{}, explain: o.explain}
	dlqAddress := t.DLQAddress
	if t.Address.Name != "" {
		source, err := t.Source(ctx)
		if err != nil {
			return status, err
		}
		status.Source = figuresOf(source)
		if source.Redrive != nil {
			status.MaxReceives = source.Redrive.MaxReceives
			if dlqAddress.Name == "" {
				dlqAddress = source.Redrive.DLQ
			}
		} else {
			status.FedBy = queueinfo.FedBy(ctx, t.SQS, source.URL)
		}
	}
	if dlqAddress.Name == "" {
		return status, nil
	}
	dlq, err := queueinfo.Find(ctx, t.SQS, dlqAddress)
	if err != nil && t.DLQAddress.Name != "" {
		return status, err
	} else if err != nil {
		status.noteUnread("dlq", err)
		return status, ctx.Err()
	}
	status.DLQ = figuresOf(dlq)
	status.readExtras(ctx, t)
	return status, ctx.Err()
}

func (s *QueueStatus) readExtras(ctx context.Context, t *target.Queue) {
	if err := t.RequireOwner(ctx, "see its alarms and move tasks"); err != nil {
		s.noteUnread("alarms", err)
		s.noteUnread("move_task", err)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, statusExtrasTimeout)
	defer cancel()
	var reading sync.WaitGroup
	var taskErr error
	reading.Go(func() { s.MoveTask, taskErr = readLatestTask(ctx, t.SQS, s.DLQ.URL) })
	found, alarmsErr := alarms.New(t.AWS).Status(ctx, alarms.Config{Queue: t.Name(), DLQ: s.DLQ.Name})
	reading.Wait()
	s.Alarms = append(s.Alarms, found...)
	s.noteUnread("alarms", alarmsErr)
	s.noteUnread("move_task", taskErr)
}

func (o *Ops) readBoards(ctx context.Context, s *QueueStatus) {
	ctx, cancel := context.WithTimeout(ctx, statusExtrasTimeout)
	defer cancel()
	var err error
	if s.Source != nil {
		var fleet Fleet
		fleet, err = o.fleetOf(ctx, target.AddressOf(s.Source.ARN))
		if fleet.Pause != nil || len(fleet.Workers) > 0 {
			s.Fleet = &fleet
		}
	}
	if s.DLQ != nil && err == nil {
		s.Redrive, err = o.redriveOf(ctx, target.AddressOf(s.DLQ.ARN))
		s.Redrive.catchUp(s.MoveTask)
	}
	s.noteUnread("board", err)
}

func (s *QueueStatus) noteUnread(part string, err error) {
	if err != nil {
		s.Unread[part] = s.explain(err).Error()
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
