package ops

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/aws/survey"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/redrive"
)

const (
	// statusExtrasTimeout keeps a CloudWatch or a store that cannot be reached from holding up the depths.
	statusExtrasTimeout = 5 * time.Second
	// alarmsTimeout allows for listing the alarms of a large account.
	alarmsTimeout = 15 * time.Second
	// alarmKept is how long a listing is used again, for each alarm in it, up to a minute.
	alarmKept = 50 * time.Millisecond
)

// NamesQueues reports whether the configuration names any queue.
func (o *Ops) NamesQueues() bool {
	return o.cfg.Queue != "" || o.cfg.DLQ != "" || len(o.cfg.Queues)+len(o.cfg.DLQs) > 0
}

// Status has the configured queues that could be read, in their order, and fails for the rest.
func (o *Ops) Status(ctx context.Context) (Account, error) {
	account, err := o.readConfigured(ctx)
	account.Queues = slices.DeleteFunc(account.Queues, func(row QueueRow) bool { return row.Unread["queue"] != "" })
	return account, err
}

// Configured is Status in the order of Discover. A queue that could not be read
// has a row too, whose state is Unknown.
func (o *Ops) Configured(ctx context.Context) (Account, error) {
	account, err := o.readConfigured(ctx)
	sortRows(account.Queues)
	return account, err
}

// healthOf gives a judged row even with an error.
func (o *Ops) healthOf(ctx context.Context, t *target.Queue) (QueueRow, error) {
	rows := []QueueRow{newRow(t.Name(), t.Ref)}
	err := o.readRow(ctx, t, &rows[0])
	o.noteUnread(rows[0].Unread, "queue", err)
	_ = o.readHealth(ctx, rows) // the row says what was not read
	return rows[0], cmp.Or(err, ctx.Err())
}

func (o *Ops) readConfigured(ctx context.Context) (Account, error) {
	account := Account{Time: time.Now().UTC().Truncate(time.Second), Queues: []QueueRow{}, Unread: map[string]string{}}
	err := o.finder.Each(ctx, func(t *target.Queue) error {
		row, err := o.healthOf(ctx, t)
		account.Region, account.Queues = cmp.Or(account.Region, t.AWS.Region), append(account.Queues, row)
		if why := row.Unread["alarms"]; why != "" {
			account.Unread["alarms"] = why
		}
		return err
	})
	return account, err
}

// readRow fails only if a queue that was named cannot be read.
func (o *Ops) readRow(ctx context.Context, t *target.Queue, row *QueueRow) error {
	dlq := survey.Queue{Info: queueinfo.Info{Address: t.DLQAddress}}
	if t.Address.Name != "" {
		source, err := t.Source(ctx)
		if err != nil {
			return err
		}
		row.Source = figuresOf(source)
		if source.Redrive == nil {
			row.FedBy = queueinfo.FedBy(ctx, t.SQS, source.URL)
		} else if row.MaxReceives = source.Redrive.MaxReceives; dlq.Name == "" {
			dlq.Address = source.Redrive.DLQ
		}
	}
	if dlq.Name != "" {
		found, err := queueinfo.Find(ctx, t.SQS, dlq.Address)
		if dlq.Err = err; err == nil {
			dlq.Info = found
		} else if t.DLQAddress.Name != "" {
			return err
		}
		o.addDLQ(row, dlq)
	}
	o.readExtras(ctx, t, row)
	return nil
}

func (o *Ops) readExtras(ctx context.Context, t *target.Queue, row *QueueRow) {
	var alarms survey.Alarms
	var reading sync.WaitGroup
	notOwner := t.RequireOwner(ctx, "see its alarms and move tasks")
	if alarms.Err = notOwner; notOwner == nil {
		reading.Go(func() { alarms = o.alarmsIn(ctx, t.AWS) })
	}
	if row.DLQ != nil {
		err := notOwner
		if notOwner == nil {
			call, cancel := context.WithTimeout(ctx, statusExtrasTimeout)
			defer cancel()
			row.MoveTask, err = readLatestTask(call, t.SQS, row.DLQ.URL)
		}
		o.noteUnread(row.Unread, "move_task", err)
		row.Redrive, err = o.redriveOf(ctx, row.DLQ.info)
		row.Redrive.catchUp(row.MoveTask)
		o.noteUnread(row.Unread, "board", err)
	}
	reading.Wait()
	o.addAlarms(row, alarms)
}

// alarmsIn lists a Region's alarms less often the more there are, so that watching stays cheap.
func (o *Ops) alarmsIn(ctx context.Context, cfg aws.Config) survey.Alarms {
	if kept, ok := o.alarms.Load(cfg.Region); ok {
		if last := kept.(survey.Alarms); time.Since(last.At) < min(time.Duration(last.Listed)*alarmKept, time.Minute) {
			return last
		}
	}
	ctx, cancel := context.WithTimeout(ctx, alarmsTimeout)
	defer cancel()
	found := survey.ReadAlarms(ctx, cfg)
	if found.Err == nil && ctx.Err() == nil {
		o.alarms.Store(cfg.Region, found)
	}
	return found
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
