// Package provision makes and mends queues, their dead-letter queues, their
// alarms and the store's table, or describes them for other tools to make.
package provision

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/sqsward/sqsward/alarms"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/setup/plan"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

const (
	defaultMaxReceives = 5
	defaultRetention   = 4 * 24 * time.Hour // SQS's own
	longestRetention   = 14 * 24 * time.Hour

	attributeRetention  = "MessageRetentionPeriod"
	attributeVisibility = "VisibilityTimeout"
	attributeFIFO       = "FifoQueue"
	attributeDedup      = "ContentBasedDeduplication"
	attributeKMSKey     = "KmsMasterKeyId"
	attributeRedrive    = "RedrivePolicy"
	attributeAllow      = "RedriveAllowPolicy"
)

// attributeNames are what people and Terraform call each attribute that a layout may have.
var attributeNames = map[string]struct{ label, terraform string }{
	attributeRetention:  {"retention", "message_retention_seconds"},
	attributeVisibility: {"visibility timeout", "visibility_timeout_seconds"},
	attributeKMSKey:     {"KMS key", "kms_master_key_id"},
	attributeFIFO:       {"FIFO", "fifo_queue"},
	attributeDedup:      {"content-based deduplication", "content_based_deduplication"},
}

// Stack is everything that one configuration needs.
type Stack struct {
	Queues []Spec
	Table  string // the store's DynamoDB table, if it has one
}

// Spec is what was asked of one queue. A zero field asks for nothing: a new
// queue gets the default, and an existing one keeps what it has.
type Spec struct {
	// Queue has no name where DLQ is one that no redrive policy names, such as a Lambda function's.
	Queue        queueinfo.Address
	DLQ          string
	MaxReceives  int
	Visibility   time.Duration
	Retention    time.Duration
	DLQRetention time.Duration
	KMSKey       string
	ContentDedup bool
	// Siblings are the configuration's other source queues. If DLQ is set, they share it.
	// They may not exist yet, and a dry run must foresee them.
	Siblings []string

	// Alarms is nil for none. Its queue names and retentions are filled in.
	Alarms *alarms.Config
}

// layout is a Spec worked out against what exists. Apply and the templates both
// start from it.
type layout struct {
	source, dlq queue
	maxReceives int
	alarms      *alarms.Config
}

// queue has the attributes that matter, apart from the two policies, which
// need ARNs.
type queue struct {
	name       string
	attributes map[string]string
}

// DLQName is the dead-letter queue that a queue gets unless told otherwise.
func DLQName(queue string) string {
	if base, fifo := strings.CutSuffix(queue, ".fifo"); fifo {
		return base + "-dlq.fifo"
	}
	return queue + "-dlq"
}

func (s Spec) dlqName(source *queueinfo.Info) string {
	if s.DLQ == "" && source != nil && source.Redrive != nil {
		return source.Redrive.DLQ.Name
	}
	return cmp.Or(s.DLQ, DLQName(s.Queue.Name))
}

func (s Spec) check(dlq string) error {
	if err := queueinfo.CheckName(s.Queue.Name); err != nil {
		return plan.Refusal(err.Error())
	}
	switch err := queueinfo.CheckName(dlq); {
	case err != nil:
		return plan.RefuseWith(problem.OtherDLQ, "dead-letter queue: %v", err)
	case dlq == s.Queue.Name:
		return plan.RefuseWith(problem.OtherDLQ, "%s cannot be its own dead-letter queue", dlq)
	case s.Queue.FIFO() != queueinfo.Address{Name: dlq}.FIFO():
		refusal := plan.RefuseWith(problem.OtherDLQ, "%s and its dead-letter queue %s must both be FIFO or both be standard", s.Queue.Name, dlq)
		refusal.Subject = DLQName(s.Queue.Name)
		return refusal
	case s.ContentDedup && !s.Queue.FIFO():
		return plan.Refuse("only FIFO queues deduplicate; name the queue %s.fifo, or turn setup.content_dedup off", s.Queue.Name)
	}
	return nil
}

func (s Spec) layout(now found) (layout, error) {
	if s.Queue.Name == "" {
		// It is another's to make, and gets only alarms. A template cannot read
		// its retention, and to assume a long one could warn too late.
		return s.withAlarms(layout{dlq: queue{name: s.DLQ}}, now, 0, defaultRetention)
	}
	l := layout{
		source:      queue{s.Queue.Name, map[string]string{}},
		dlq:         queue{s.dlqName(now.source), map[string]string{}},
		maxReceives: cmp.Or(s.MaxReceives, defaultMaxReceives),
	}
	if err := s.check(l.dlq.name); err != nil {
		return layout{}, err
	}
	retention, dlqKey := cmp.Or(s.Retention, defaultRetention), s.KMSKey
	if now.source != nil {
		retention = cmp.Or(s.Retention, now.source.Retention)
		if now.source.Redrive != nil {
			l.maxReceives = cmp.Or(s.MaxReceives, now.source.Redrive.MaxReceives)
		}
		if now.dlq == nil {
			dlqKey = cmp.Or(dlqKey, now.source.KMSKey) // dead letters are as secret as live ones
		}
	}
	if len(now.sharers) > 0 && now.dlq.KMSKey != "" {
		dlqKey = "" // the other queues' operators may be unable to use a new key
	}
	retention = max(retention, now.sharersRetention)
	dlqRetention, err := s.dlqRetention(now.dlq, retention)
	if err != nil {
		return layout{}, err
	}

	l.source.setSeconds(attributeVisibility, s.Visibility)
	l.source.setSeconds(attributeRetention, s.Retention)
	l.source.set(attributeKMSKey, s.KMSKey)
	l.dlq.setSeconds(attributeRetention, dlqRetention)
	l.dlq.set(attributeKMSKey, dlqKey)
	if s.Queue.FIFO() {
		l.source.set(attributeFIFO, "true")
		l.dlq.set(attributeFIFO, "true")
	}
	if s.ContentDedup {
		l.source.set(attributeDedup, "true")
	}
	return s.withAlarms(l, now, retention, dlqRetention)
}

func (s Spec) withAlarms(l layout, now found, retention, dlqRetention time.Duration) (layout, error) {
	if s.Alarms == nil {
		return l, nil
	}
	cfg := *s.Alarms
	cfg.Queue, cfg.DLQ, cfg.SharedWith = l.source.name, l.dlq.name, now.sharers
	cfg.QueueRetention, cfg.DLQRetention = retention, dlqRetention
	if err := cfg.Validate(); err != nil {
		return layout{}, plan.Refusal(err.Error())
	}
	l.alarms = &cfg
	return l, nil
}

// dlqRetention outlasts the source's, because on a standard queue a message's
// clock keeps running after the move.
func (s Spec) dlqRetention(dlq *queueinfo.Info, sourceRetention time.Duration) (time.Duration, error) {
	switch {
	case s.DLQRetention == 0 && dlq != nil && dlq.Retention > sourceRetention:
		return dlq.Retention, nil
	case s.DLQRetention == 0:
		return longestRetention, nil
	case s.DLQRetention <= sourceRetention && s.DLQRetention < longestRetention && !s.Queue.FIFO():
		return 0, plan.RefuseWith(problem.RaiseDLQRetention, "a dead letter could expire on arrival: the dead-letter queue would keep messages for %s, and its source keeps them for %s",
			termtext.Duration(s.DLQRetention), termtext.Duration(sourceRetention))
	}
	return s.DLQRetention, nil
}

func (q queue) set(attribute, value string) {
	if value != "" {
		q.attributes[attribute] = value
	}
}

func (q queue) setSeconds(attribute string, d time.Duration) {
	if d > 0 {
		q.set(attribute, strconv.Itoa(int((d+time.Second-1)/time.Second)))
	}
}
