package ops

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/awserr"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/ops/send"
	"github.com/sqsward/sqsward/internal/problem"
)

// Sender makes messages for one queue, and sends them.
type Sender struct {
	*send.Template
	Queue  string
	client *sqs.Client
}

// Sender checks options against the queue.
func (o *Ops) Sender(ctx context.Context, options send.Options) (*Sender, error) {
	t, err := o.with(func(cfg *config.Config) { cfg.DLQs = nil }).finder.One(ctx)
	if err != nil {
		return nil, err
	}
	queue, err := readForSending(ctx, t)
	if err != nil {
		return nil, err
	}
	template, err := send.NewTemplate(queue, options)
	if err != nil {
		return nil, problem.Invalid(err)
	}
	return &Sender{template, queue.Name, t.SQS}, nil
}

// Send sends input, and tells progress how many more have gone.
func (s *Sender) Send(ctx context.Context, input send.Input, progress func(int)) (send.Result, error) {
	return s.Template.Send(ctx, s.client, input, progress)
}

// readForSending does without the attributes for a producer that may only send.
func readForSending(ctx context.Context, t *target.Queue) (queueinfo.Info, error) {
	queueURL, err := t.SourceURL(ctx)
	if err != nil {
		return queueinfo.Info{}, err
	}
	queue, err := queueinfo.Read(ctx, t.SQS, queueURL)
	if awserr.IsAccessDenied(err) {
		return queueinfo.Info{Address: t.Address, URL: queueURL}, nil
	}
	return queue, err
}
