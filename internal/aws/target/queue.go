package target

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/problem"
)

// Ref names a queue and its dead-letter queue as they were given. Either may be empty.
type Ref struct{ Queue, DLQ string }

// Queue is a queue to act on, with clients in its Region. Making one calls no service.
type Queue struct {
	Ref      Ref
	Settings config.Queue
	// Address and DLQAddress are Ref parsed. A Name is empty if none was given.
	Address, DLQAddress queueinfo.Address
	AWS                 aws.Config
	SQS                 *sqs.Client

	loaded *loaded
}

// Problem is an error whose hint leads back to this queue.
func (t *Queue) Problem(kind problem.Kind, hint problem.Hint, err error) error {
	return &problem.Error{Kind: kind, Hint: hint, Err: err, Queue: t.Ref.Queue, DLQ: t.Ref.DLQ}
}

// AlarmsOf gives the settings of a queue's alarms.
func AlarmsOf(cfg *config.Config, q config.Queue) config.Alarms {
	return *cmp.Or(q.Alarms, &cfg.Alarms)
}

// NotifyOf says who is told about a queue's failures.
func NotifyOf(cfg *config.Config, q config.Queue) config.Notify {
	return *cmp.Or(q.Notify, &cfg.Notify)
}

// AddressOf parses a queue that config has checked. An unset one gives the zero address.
func AddressOf(queue string) queueinfo.Address {
	address, _ := queueinfo.Parse(queue)
	return address
}

// Name is that of the source, or else of the dead-letter queue.
func (t *Queue) Name() string { return cmp.Or(t.Address.Name, t.DLQAddress.Name) }

// SourceURL needs no permission to read attributes, and none at all if a URL was given.
func (t *Queue) SourceURL(ctx context.Context) (string, error) {
	if t.Address.Name == "" {
		return "", ErrNoQueue
	}
	return t.URLOf(ctx, t.Settings.Queue)
}

// URLOf resolves a name, URL or ARN in the target's Region.
func (t *Queue) URLOf(ctx context.Context, queue string) (string, error) {
	address, err := queueinfo.Parse(queue)
	if err != nil {
		return "", problem.Invalid(err)
	}
	if strings.Contains(queue, "://") {
		return strings.TrimRight(strings.TrimSpace(queue), "/"), nil
	}
	return queueinfo.URL(ctx, t.SQS, address)
}

// Source reads the source queue's attributes, anew at each call.
func (t *Queue) Source(ctx context.Context) (queueinfo.Info, error) {
	queueURL, err := t.SourceURL(ctx)
	if err != nil {
		return queueinfo.Info{}, err
	}
	return queueinfo.Read(ctx, t.SQS, queueURL)
}

// DLQ reads the dead-letter queue: the one that was given, or else the one in
// the source's redrive policy.
func (t *Queue) DLQ(ctx context.Context) (queueinfo.Info, error) {
	if t.DLQAddress.Name != "" {
		return queueinfo.Find(ctx, t.SQS, t.DLQAddress)
	}
	source, err := t.Source(ctx)
	if err != nil {
		return queueinfo.Info{}, err
	}
	if source.Redrive != nil {
		return queueinfo.Find(ctx, t.SQS, source.Redrive.DLQ)
	}
	if fedBy := queueinfo.FedBy(ctx, t.SQS, source.URL); fedBy != "" {
		return queueinfo.Info{}, &problem.Error{Kind: problem.Refused, Hint: problem.UseSource, Err: fmt.Errorf("%s is a dead-letter queue", source.Name), Subject: fedBy, DLQ: source.Name}
	}
	return queueinfo.Info{}, t.Problem(problem.Refused, problem.MakeDLQ, fmt.Errorf("queue %s has no dead-letter queue", source.Name))
}

// NoPolicy is the refusal to consume a queue that has no redrive policy.
func (t *Queue) NoPolicy(ctx context.Context) error {
	if queueURL, err := t.SourceURL(ctx); err == nil {
		if fedBy := queueinfo.FedBy(ctx, t.SQS, queueURL); fedBy != "" {
			return &problem.Error{Kind: problem.Refused, Hint: problem.UseSource, Err: fmt.Errorf("%s is a dead-letter queue", t.Name()), Subject: fedBy}
		}
	}
	return t.Problem(problem.Refused, problem.MakePolicy, fmt.Errorf("queue %s has no redrive policy, so a failing message would be lost when it expires", t.Name()))
}
