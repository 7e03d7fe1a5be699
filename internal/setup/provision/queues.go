package provision

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	smithytime "github.com/aws/smithy-go/time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/setup/plan"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

const (
	maxAllowedSources = 10
	spreadTime        = time.Minute // how long SQS may take to notice a changed attribute
)

// queuePlanner plans the dead-letter queue and then its source, so that the
// source never exists without somewhere to put its failures.
type queuePlanner struct {
	client   *sqs.Client
	account  string // where the queues must be, if the user said
	want     layout
	now      found
	siblings []string // configured queues that are to share the DLQ

	steps      plan.Plan
	losses     []string          // changes that would expire messages
	dlq        queueinfo.Address // complete only once the DLQ exists
	dlqChanged bool
}

func (p *queuePlanner) planNewDLQ() {
	want := p.want.dlq
	_, details := p.difference(want, nil)
	_, detail := p.admit(nil)
	details = append(details, detail)
	p.dlqChanged = true
	p.steps.Add(plan.Change{Action: plan.Create, Resource: "queue", Name: want.name, Details: details}, func(ctx context.Context) error {
		out, err := p.client.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &want.name, Attributes: want.attributes})
		if err != nil {
			return err
		}
		return patiently(ctx, "NonExistentQueue", func() error {
			dlq, err := queueinfo.Read(ctx, p.client, *out.QueueUrl)
			if err != nil {
				return err
			}
			if p.account != "" && p.account != dlq.Account {
				return &problem.Error{Hint: problem.OwnersProfile, Err: fmt.Errorf("it was created in account %s, to which these credentials belong, instead of in %s; delete it there", dlq.Account, p.account)}
			}
			p.dlq = dlq.Address
			policy, _ := p.admit(nil)
			return p.set(ctx, dlq.URL, map[string]string{attributeAllow: policy})
		})
	})
}

func (p *queuePlanner) planExistingDLQ() error {
	have := p.now.dlq
	p.dlq = have.Address
	// A slip in its name would feed failures to another queue's workers.
	linked := p.now.source != nil && p.now.source.Redrive != nil && p.now.source.Redrive.DLQ.Name == have.Name
	if have.Redrive != nil && !linked {
		return plan.RefuseWith(problem.OtherDLQ, "%s is a source queue, with %s as its dead-letter queue, and cannot be used as a dead-letter queue until its redrive policy is removed", have.Name, have.Redrive.DLQ.Name)
	}
	attributes, details := p.difference(p.want.dlq, have)
	// A DLQ that takes any queue is left so: narrowing it could lock others out.
	if !have.Allow.Admits(p.arnOf(p.want.source.name)) {
		allowed := slices.Clone(have.Allow.SourceARNs)
		if len(allowed) == 0 { // denyAll: those that already use it should go on doing so
			for _, sharer := range p.now.sharers {
				allowed = append(allowed, p.arnOf(sharer))
			}
		}
		if len(allowed) >= maxAllowedSources && len(p.siblings) == 0 {
			return plan.RefuseWith(problem.OtherDLQ, "%s already allows %d source queues, the most that SQS can list unless its redrive allow policy is allowAll", have.Name, len(allowed))
		}
		policy, detail := p.admit(allowed)
		attributes[attributeAllow], details = policy, append(details, detail)
	}
	if len(attributes) == 0 {
		p.steps.Keep("queue", have.Name)
		return nil
	}
	p.dlqChanged = true
	p.steps.Add(plan.Change{Action: plan.Update, Resource: "queue", Name: have.Name, Details: details}, func(ctx context.Context) error {
		return p.set(ctx, have.URL, attributes)
	})
	return nil
}

// admit gives the DLQ's allow policy with the source added, and the same in words.
func (p *queuePlanner) admit(allowed []string) (policy, detail string) {
	allowed = append(allowed, p.arnOf(p.want.source.name))
	all := slices.Clone(allowed)
	for _, sibling := range p.siblings {
		all = union(all, p.arnOf(sibling))
	}
	if len(all) > maxAllowedSources {
		return `{"redrivePermission":"allowAll"}`, fmt.Sprintf("takes dead letters from any queue of the account, as SQS can list only %d", maxAllowedSources)
	}
	encoded, _ := json.Marshal(queueinfo.AllowPolicy{Permission: "byQueue", SourceARNs: allowed}) // strings always encode
	return string(encoded), "takes dead letters from " + p.want.source.name
}

func (p *queuePlanner) planSource() {
	want, have := p.want.source, p.now.source
	attributes, details := p.difference(want, have)
	if seconds(attributes[attributeRetention]) == longestRetention && !strings.HasSuffix(want.name, ".fifo") {
		details = append(details, "no dead-letter queue can keep messages longer than that, so an old message may expire as soon as it is dead-lettered")
	}
	policyDetails := p.policyDifference()
	change := plan.Change{Action: plan.Update, Resource: "queue", Name: want.name, Details: append(details, policyDetails...)}
	write := func(ctx context.Context) error { return p.set(ctx, have.URL, attributes) }
	switch {
	case have == nil:
		change.Action = plan.Create
		write = plan.Call(p.client.CreateQueue, &sqs.CreateQueueInput{QueueName: &want.name, Attributes: attributes})
	case len(change.Details) == 0:
		p.steps.Keep("queue", want.name)
		return
	}
	p.steps.Add(change, func(ctx context.Context) error {
		if len(policyDetails) > 0 {
			attributes[attributeRedrive] = queueinfo.RedrivePolicy{DLQ: p.dlq, MaxReceives: p.want.maxReceives}.String()
		}
		if !p.dlqChanged {
			return write(ctx)
		}
		return patiently(ctx, attributeRedrive, func() error { return write(ctx) })
	})
}

func (p *queuePlanner) policyDifference() (details []string) {
	if p.now.source == nil || p.now.source.Redrive == nil {
		return []string{fmt.Sprintf("dead letters go to %s after %d receives", p.want.dlq.name, p.want.maxReceives)}
	}
	have := p.now.source.Redrive
	if have.DLQ.Name != p.want.dlq.name {
		details = append(details, fmt.Sprintf("dead-letter queue: %s → %s (what is in %[1]s stays there)", have.DLQ.Name, p.want.dlq.name))
	}
	if have.MaxReceives != p.want.maxReceives {
		details = append(details, fmt.Sprintf("receives: %d → %d", have.MaxReceives, p.want.maxReceives))
	}
	return details
}

// difference returns the attributes to write, and the same in words.
func (p *queuePlanner) difference(want queue, have *queueinfo.Info) (attributes map[string]string, details []string) {
	attributes = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(want.attributes)) {
		value := want.attributes[name]
		switch {
		case have == nil:
			details = append(details, attributeNames[name].label+": "+show(name, value))
		case have.Attributes[name] == value:
			continue
		default:
			details = append(details, attributeNames[name].label+": "+show(name, have.Attributes[name])+" → "+show(name, value))
		}
		attributes[name] = value
	}
	// The counts lag, so an empty-looking queue is asked about too.
	if retention := seconds(attributes[attributeRetention]); have != nil && retention > 0 && retention < have.Retention {
		p.losses = append(p.losses, fmt.Sprintf("Lowering the retention of %s deletes any of its messages (about %d now) that are older than %s.",
			have.Name, have.Depth.Total(), termtext.Duration(retention)))
		details = append(details, "deletes messages older than that")
	}
	return attributes, details
}

func show(attribute, value string) string {
	switch {
	case value == "":
		return "none"
	case attribute == attributeRetention || attribute == attributeVisibility:
		return termtext.Duration(seconds(value))
	}
	return value
}

func seconds(text string) time.Duration {
	n, _ := strconv.Atoi(text) // an absent attribute is zero
	return time.Duration(n) * time.Second
}

func (p *queuePlanner) set(ctx context.Context, queueURL string, attributes map[string]string) error {
	_, err := p.client.SetQueueAttributes(ctx, &sqs.SetQueueAttributesInput{QueueUrl: &queueURL, Attributes: attributes})
	return err
}

// arnOf is the ARN of a queue beside the DLQ, whether or not it exists yet.
func (p *queuePlanner) arnOf(name string) string {
	address := p.dlq
	address.Name = name
	return address.ARN()
}

// patiently repeats a call while its error has the symptom of a change that
// has not yet spread through SQS.
func patiently(ctx context.Context, symptom string, call func() error) error {
	for deadline := time.Now().Add(spreadTime); ; {
		err := call()
		if err == nil || !strings.Contains(err.Error(), symptom) || time.Now().After(deadline) {
			return err
		}
		if err := smithytime.SleepWithContext(ctx, 2*time.Second); err != nil {
			return err
		}
	}
}
