package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/alarms"
	"github.com/sqsward/sqsward/internal/aws/awsenv"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/setup/plan"
)

// Options changes how Apply goes about its work.
type Options struct {
	DryRun bool
	// Confirm is asked before a change that would make SQS delete messages, and
	// stops Apply by returning an error. Nil refuses every such change.
	Confirm func(question string) error
}

// Apply compares a queue, its dead-letter queue and their alarms with what
// exists, and makes up the difference. After a failure it returns the changes
// that were made; running it again goes on from there.
func Apply(ctx context.Context, cfg aws.Config, spec Spec, options Options) ([]plan.Change, error) {
	client := sqs.NewFromConfig(cfg)
	now, err := spec.find(ctx, client)
	if err != nil {
		return nil, err
	}
	want, err := spec.layout(now)
	if err != nil {
		return nil, err
	}
	if now.dlq == nil && slices.Contains(spec.Siblings, want.dlq.name) {
		return nil, plan.RefuseWith(problem.OtherDLQ, "%s cannot be both a configured queue and the dead-letter queue of %s", want.dlq.name, want.source.name)
	}
	queues := &queuePlanner{client: client, account: spec.Queue.Account, want: want, now: now}
	if spec.DLQ != "" {
		queues.siblings = spec.Siblings
	}
	if now.dlq == nil {
		queues.planNewDLQ()
	} else if err := queues.planExistingDLQ(); err != nil {
		return nil, err
	}
	queues.planSource()
	for _, loss := range queues.losses {
		if err := options.confirm(loss); err != nil {
			return nil, err
		}
	}
	changes, err := queues.steps.Run(ctx, options.DryRun)
	if err != nil || want.alarms == nil {
		return changes, err
	}
	want.alarms.DryRun = options.DryRun
	alarmChanges, err := alarms.New(cfg).Apply(ctx, *want.alarms)
	if err != nil {
		err = &problem.Error{Kind: problem.KindOf(err), Hint: problem.SkipAlarms, Err: fmt.Errorf("alarms of %s: %w", spec.Queue.Name, awsenv.Explain(err))}
	}
	return append(changes, alarmChanges...), err
}

func (o Options) confirm(loss string) error {
	switch {
	case o.DryRun:
		return nil
	case o.Confirm == nil:
		return plan.Refuse("%s", loss)
	}
	return o.Confirm(loss)
}

// KeyIsMissing reports whether KMS says that there is no such key. SQS takes any
// text as a key, and fails only at the next send.
func KeyIsMissing(ctx context.Context, cfg aws.Config, key string) bool {
	if key == "" || strings.Contains(key, "alias/aws/") { // AWS makes its own on first use
		return false
	}
	_, err := kms.NewFromConfig(cfg).DescribeKey(ctx, &kms.DescribeKeyInput{KeyId: &key})
	_, missing := errors.AsType[*types.NotFoundException](err)
	return missing
}
