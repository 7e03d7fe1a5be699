package ops

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/setup/plan"
	"github.com/sqsward/sqsward/internal/setup/provision"
)

// WriteTemplate describes what Setup would make, for another tool to make it.
func (o *Ops) WriteTemplate(w io.Writer, template func(io.Writer, provision.Stack) error) error {
	if err := o.checkSubscribers(o.cfg.Setup.Alarms); err != nil {
		return err
	}
	stack, err := o.stack()
	if err != nil {
		return err
	}
	return blameSpec(template(w, stack))
}

// stack has the source queues, and then the dead-letter queues that have no source.
func (o *Ops) stack() (provision.Stack, error) {
	stack := provision.Stack{Table: o.records.site.Table}
	type pair struct {
		queue config.Queue
		dlq   string
	}
	var pairs []pair
	for _, queue := range o.cfg.Selected() {
		pairs = append(pairs, pair{queue, o.cfg.DLQ})
	}
	for _, dlq := range o.cfg.DLQs {
		pairs = append(pairs, pair{config.Queue{}, dlq})
	}
	for _, p := range pairs {
		spec, err := o.spec(p.queue, target.AddressOf(p.dlq), false)
		if err != nil {
			return stack, err
		}
		if !o.cfg.Setup.Alarms {
			spec.Alarms = nil
		}
		stack.Queues = append(stack.Queues, spec)
	}
	return stack, o.requireQueues()
}

// lookupTime is how long Policies waits for AWS before it does without.
const lookupTime = 10 * time.Second

// Policies gives the IAM policies that the configuration needs, and no more. The
// operator may also replay to the Lambda functions with these ARNs.
func (o *Ops) Policies(ctx context.Context, h Hooks, functions ...string) (none provision.Policies, _ error) {
	if len(o.cfg.Selected()) == 0 && o.cfg.DLQ != "" {
		o = o.with(func(cfg *config.Config) { cfg.DLQs, cfg.DLQ = []string{cfg.DLQ}, "" })
	}
	stack, err := o.stack()
	if err != nil {
		return none, err
	}
	o, _ = o.sources()
	footprints := make([]provision.Footprint, len(stack.Queues))
	targets, unreachable := o.finder.Watched(ctx) // may wait for a person's MFA code
	lookup, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	home := cmp.Or(o.cfg.Region, o.getenv("AWS_REGION"))
	if unreachable == nil {
		cfg, err := o.records.site.AWS(lookup)
		home, unreachable = cfg.Region, err
	}
	features := o.features(stack.Table, home)
	for i, spec := range stack.Queues {
		name, region, err := cmp.Or(spec.Queue.Name, spec.DLQ), home, unreachable
		if err == nil {
			region = targets[i].AWS.Region
			if owner := targets[i].OtherAccount(lookup); owner != "" {
				h.warnf("%s is in account %s: its queue policy must allow these roles too, and only that account can set it up, watch it with alarms or run a move task", name, owner)
				spec.Alarms, features.Account = nil, targets[i].CallerAccount(lookup)
			}
			footprints[i], err = spec.ReadFootprint(lookup, targets[i].SQS)
		}
		if _, impossible := errors.AsType[plan.Refusal](err); impossible || ctx.Err() != nil {
			return none, cmp.Or(ctx.Err(), blameSpec(err))
		}
		if err != nil {
			h.warnf("the policies for %s are based only on your settings, because the queue could not be read; they may lack its actual dead-letter queue or KMS key: %v", name, o.explain(err))
			if footprints[i], err = spec.Footprint(region); err != nil {
				return none, blameSpec(err)
			}
		} else if !footprints[i].Found() {
			h.warnf("%s does not exist in %s, or sqs:GetQueueUrl is denied on it, so its policies are a guess: they name the dead-letter queue and KMS key that setup would give it", name, region)
		}
		if !footprints[i].Exact() {
			h.notef("A * stands for the account or Region of %s; give the queue's ARN to narrow it.", name)
		}
	}
	policies := provision.IAM(footprints, features)
	if err := allowReplayTo(&policies, functions); err != nil {
		return none, err
	}
	return fitPolicies(policies, h), nil
}

func fitPolicies(policies provision.Policies, h Hooks) provision.Policies {
	for _, role := range policies.Fit() {
		h.notef("To fit IAM's %d characters, the %s policy names each queue's alarms with a *.", provision.PolicyLimit, role)
	}
	for _, role := range slices.Sorted(maps.Keys(policies.Parts)) {
		h.warnf("the %s policy is over IAM's %d characters, so attach its %d parts instead: jq '.parts.%[1]s[0]' gives the first", role, provision.PolicyLimit, len(policies.Parts[role]))
	}
	return policies
}

func (o *Ops) features(table, tableRegion string) provision.Features {
	features := provision.Features{Table: table, TableRegion: tableRegion, TaskProtection: o.cfg.ECS.Protection}
	if metrics := o.cfg.Telemetry.CloudWatch; metrics.Mode == "api" {
		features.MetricsNamespace = metrics.Namespace
	}
	for _, queue := range o.cfg.Selected() {
		features.Buckets = append(features.Buckets, queue.Body.S3Pointers.Buckets...)
		if topic := target.NotifyOf(o.cfg, queue).SNS.TopicARN; topic != "" {
			features.NotifyTopics = append(features.NotifyTopics, topic)
		}
	}
	return features
}
