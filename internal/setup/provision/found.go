package provision

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqsward/sqsward/alarms"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/setup/plan"
)

// found is what exists of a Spec. The zero value is an empty account.
type found struct {
	source, dlq      *queueinfo.Info
	sharers          []string      // the DLQ's other sources
	sharersRetention time.Duration // the longest among them
}

func (s Spec) find(ctx context.Context, client *sqs.Client) (now found, err error) {
	if s.Queue.Name == "" {
		return s.findDLQ(ctx, client, now)
	}
	if now.source, err = findQueue(ctx, client, s.Queue); err != nil {
		return now, err
	}
	if now.source != nil && now.source.Redrive == nil {
		// A policy on a DLQ would move its dead letters on whenever someone looks at them.
		if fedBy := queueinfo.FedBy(ctx, client, now.source.URL); fedBy != "" {
			refusal := plan.RefuseWith(problem.UseSource, "%s is a dead-letter queue", s.Queue.Name)
			refusal.Subject = fedBy
			return now, refusal
		}
	}
	if err := s.check(s.dlqName(now.source)); err != nil {
		return now, err
	}
	return s.findDLQ(ctx, client, now)
}

// findDLQ adds the dead-letter queue and its other sources.
func (s Spec) findDLQ(ctx context.Context, client *sqs.Client, now found) (_ found, err error) {
	dlq := queueinfo.Address{Account: s.Queue.Account, Name: s.dlqName(now.source)}
	if now.dlq, err = findQueue(ctx, client, dlq); now.dlq == nil {
		return now, err
	}
	sources, err := queueinfo.Sources(ctx, client, now.dlq.URL)
	if err != nil {
		return now, fmt.Errorf("list the sources of %s: %w", dlq.Name, err)
	}
	for _, sourceURL := range sources {
		address, err := queueinfo.ParseURL(sourceURL)
		if err != nil || address.Name == s.Queue.Name {
			continue
		}
		now.sharers = append(now.sharers, address.Name)
		// Another team's queue may be closed to us, and only refines a threshold.
		if sharer, err := queueinfo.Read(ctx, client, sourceURL); err == nil {
			now.sharersRetention = max(now.sharersRetention, sharer.Retention)
		}
	}
	return now, nil
}

// findQueue returns nil if there is no such queue.
func findQueue(ctx context.Context, client *sqs.Client, address queueinfo.Address) (*queueinfo.Info, error) {
	info, err := queueinfo.Find(ctx, client, address)
	if _, missing := errors.AsType[*types.QueueDoesNotExist](err); missing {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read queue %s: %w", address.Name, err)
	}
	return &info, nil
}

// Watched is the alarms of queues as they are.
type Watched struct {
	alarms.Config
	// Missing is set if the queues are gone or not linked. Config then has the
	// names that setup would use, so that alarms can still be read and deleted.
	Missing error
	// OtherDLQ means that the queue works, with another DLQ than the one asked for.
	OtherDLQ bool
}

// Watch completes spec.Alarms, for commands that leave the queues alone. Hints
// name the queue as it was given.
func Watch(ctx context.Context, client *sqs.Client, spec Spec, given string) (Watched, error) {
	now, err := spec.find(ctx, client)
	if err != nil {
		return Watched{}, err
	}
	name, dlq := spec.Queue.Name, spec.dlqName(now.source)
	l, err := spec.withAlarms(layout{source: queue{name: name}, dlq: queue{name: dlq}}, now, 0, 0)
	if err != nil {
		return Watched{}, err
	}
	w := Watched{Config: *l.alarms}
	w.OtherDLQ = now.source != nil && now.source.Redrive != nil && now.source.Redrive.DLQ.Name != dlq
	refuse := func(hint problem.Hint, format string, args ...any) error {
		refusal := plan.RefuseWith(hint, format, args...)
		refusal.Queue = given
		return refusal
	}
	const missing = "queue %s does not exist in %s, or sqs:GetQueueUrl is denied on it"
	switch {
	case name == "" && now.dlq == nil:
		w.Missing = refuse(problem.CheckDLQ, missing, dlq, client.Options().Region)
	case name == "":
		w.QueueRetention, w.DLQRetention = now.sharersRetention, now.dlq.Retention
	case now.source == nil:
		w.Missing = refuse(problem.MakeQueue, missing, name, client.Options().Region)
	case now.source.Redrive == nil || now.dlq == nil:
		w.Missing = refuse(problem.LinkDLQ, "queue %s has no dead-letter queue", name)
	case w.OtherDLQ:
		w.Missing = refuse(problem.KeepDLQ, "dead letters of %s go to %s, not %s", name, now.source.Redrive.DLQ.Name, dlq)
	default:
		w.QueueRetention, w.DLQRetention = max(now.source.Retention, now.sharersRetention), now.dlq.Retention
	}
	return w, nil
}
