package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sqsward/sqsward/internal/aws/awsenv"
	"github.com/sqsward/sqsward/internal/setup/plan"
	"github.com/sqsward/sqsward/internal/setup/provision"
)

// lookupTime is how long --emit iam waits for AWS before it does without.
const lookupTime = 10 * time.Second

func (a *app) emit(ctx context.Context, format, table string) error {
	stack, dlq := provision.Stack{Table: table}, a.takeDLQ()
	for _, queue := range a.cfg.Selected() {
		spec, err := a.spec(addressOf(queue.Queue), dlq)
		if err != nil {
			return err
		}
		if !a.cfg.Setup.Alarms {
			spec.Alarms = nil
		}
		stack.Queues = append(stack.Queues, spec)
	}
	if len(stack.Queues) == 0 {
		return errNoQueue
	}
	if a.json && (format == "cloudformation" || format == "terraform") {
		return usageErrorf("--emit %s does not print JSON: leave --json out", format)
	}
	switch format {
	case "cloudformation":
		return provision.CloudFormation(a.stdout, stack)
	case "terraform":
		return provision.Terraform(a.stdout, stack)
	case "iam":
		return a.emitIAM(ctx, stack)
	}
	return usageErrorf("--emit takes cloudformation, terraform or iam, not %q", format)
}

func (a *app) emitIAM(ctx context.Context, stack provision.Stack) error {
	footprints := make([]provision.Footprint, len(stack.Queues))
	lookup, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	targets, unreachable := a.targets(lookup)
	for i, spec := range stack.Queues {
		region, err := cmp.Or(a.cfg.Region, a.getenv("AWS_REGION")), unreachable
		if err == nil {
			region = targets[i].aws.Region
			footprints[i], err = spec.ReadFootprint(lookup, targets[i].sqs)
		}
		if _, impossible := errors.AsType[plan.Refusal](err); impossible || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		if err != nil {
			a.warnf("the policies for %s follow the settings alone, and miss any other dead-letter queue or KMS key that it has: %v", spec.Queue.Name, awsenv.Explain(err))
			if footprints[i], err = spec.Footprint(region); err != nil {
				return err
			}
		}
		if !footprints[i].Exact() {
			a.notef("A * stands for the account or Region of %s; give the queue's ARN to narrow it.", spec.Queue.Name)
		}
	}
	return a.printJSON(provision.IAM(footprints, a.features(stack.Table)))
}

func (a *app) features(table string) provision.Features {
	features := provision.Features{Table: table, NotifyTopic: a.cfg.Notify.SNS.TopicARN, TaskProtection: a.cfg.ECS.Protection}
	if metrics := a.cfg.Telemetry.CloudWatch; metrics.Mode == "api" {
		features.MetricsNamespace = metrics.Namespace
	}
	for _, queue := range a.cfg.Selected() {
		features.Buckets = append(features.Buckets, queue.Body.S3Pointers.Buckets...)
	}
	return features
}
