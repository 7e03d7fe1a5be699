// Package doctor checks a worker's settings, its queues and their alarms
// against each other. It only reads.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqsward/sqsward/internal/aws/awsenv"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/store/storeurl"
	"github.com/sqsward/sqsward/internal/text/advice"
	"github.com/sqsward/sqsward/worker"
)

// Severity says how much a finding matters.
type Severity string

// The severities.
const (
	OK        Severity = "ok"
	Note      Severity = "note"      // a trade-off worth knowing
	Warning   Severity = "warning"   // will hurt in some circumstances
	Error     Severity = "error"     // loses messages, or leaves people unaware
	Unchecked Severity = "unchecked" // the check could not be made
)

// Finding is the outcome of one check.
type Finding struct {
	Check    string   `json:"check"`
	Severity Severity `json:"severity"`
	Summary  string   `json:"summary"`
	Reason   string   `json:"reason,omitempty"`
	Fix      string   `json:"fix,omitempty"`
}

// Report is all that was found about one queue.
type Report struct {
	Queue    string    `json:"queue"`
	DLQ      string    `json:"dlq,omitempty"`
	Findings []Finding `json:"findings"`
	Retries  *Retries  `json:"retries,omitempty"` // nil without a redrive policy
}

// Count is the number of findings of one severity.
func (r Report) Count(severity Severity) int {
	return len(slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Severity != severity }))
}

// Blind reports whether the queue itself could not be read, so that the lack of
// errors means nothing.
func (r Report) Blind() bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Check == "queue" && f.Severity == Unchecked })
}

// Subject is what to examine.
type Subject struct {
	Queue queueinfo.Address
	// IsDLQ means that Queue is a dead-letter queue that no redrive policy names.
	IsDLQ bool
	// NoWorker leaves out the checks of a worker's settings and store, for a
	// queue that something else may consume.
	NoWorker bool
	// OtherAccount is the queue's account, if that is not the caller's.
	OtherAccount string
	// Selector is the words that point a command at Queue, by default at its name.
	Selector string
	// Explain words the errors in findings, by default with no hint.
	Explain func(error) error
	Store   storeurl.Location
	// StoreRegion is that of a DynamoDB store, by default the queue's.
	StoreRegion string

	Retry     worker.Backoff
	Timeout   time.Duration
	Breaker   bool
	FIFOBatch bool
	// KeyRetention is how long idempotency keys are remembered; zero if there are none.
	KeyRetention time.Duration
}

type exam struct {
	Subject
	aws    aws.Config
	sqs    *sqs.Client
	source queueinfo.Info
	report Report

	dlqRetention time.Duration // zero if the DLQ could not be read
}

// Examine runs every check that applies.
func Examine(ctx context.Context, cfg aws.Config, subject Subject) Report {
	subject.Selector = cmp.Or(subject.Selector, advice.Queue(subject.Queue.Name))
	if subject.Explain == nil {
		subject.Explain = awsenv.Explain
	}
	e := &exam{Subject: subject, aws: cfg, sqs: sqs.NewFromConfig(cfg), report: Report{Queue: subject.Queue.Name}}
	if e.IsDLQ {
		e.examineDLQ(ctx)
		return e.report
	}
	var dlq *queueinfo.Info
	if e.readSubject(ctx, &e.source) && e.checkRedrivePolicy(ctx) {
		e.report.DLQ = e.source.Redrive.DLQ.Name
		e.checkMaxReceives()
		if !e.NoWorker {
			e.checkRetries()
		}
		e.checkFIFO()
		e.checkVPCPolicy(e.source, "sqs:SendMessage")
		if dlq = e.readDLQ(ctx); dlq != nil {
			e.checkRetention(*dlq)
			e.checkChain(*dlq)
			e.checkAllowPolicy(*dlq)
			e.checkVPCPolicy(*dlq, "sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes")
			e.checkEncryption(ctx, *dlq)
			e.checkIdempotency(*dlq)
		}
		e.checkAlarms(ctx)
	}
	if !e.NoWorker {
		e.checkStore(ctx, dlq)
	}
	return e.report
}

func (e *exam) add(finding Finding) { e.report.Findings = append(e.report.Findings, finding) }

func (e *exam) pass(check, format string, args ...any) {
	e.add(Finding{Check: check, Severity: OK, Summary: fmt.Sprintf(format, args...)})
}

func (e *exam) unchecked(check, what string, err error) {
	e.add(Finding{Check: check, Severity: Unchecked, Summary: "Could not check " + what + ".", Reason: e.Explain(err).Error()})
}

func (e *exam) run(command advice.Command) string { return command.For(e.Selector) }

// readSubject reads the queue that was named: a source, or a dead-letter queue that has none.
func (e *exam) readSubject(ctx context.Context, into *queueinfo.Info) bool {
	var err error
	switch *into, err = queueinfo.Find(ctx, e.sqs, e.Queue); {
	case isMissingQueue(err):
		fix := ", or run " + e.run(advice.Setup)
		if e.IsDLQ {
			fix = "."
		}
		e.add(Finding{
			Check: "queue", Severity: Error,
			Summary: fmt.Sprintf("Queue %s does not exist in %s.", e.Queue.Name, e.aws.Region),
			Reason:  "The name, Region or account is wrong, the queue has not been made, or sqs:GetQueueUrl is denied on it.",
			Fix:     "Check the name, the Region, the profile and the IAM policy" + fix,
		})
	case err != nil:
		e.unchecked("queue", e.Queue.Name+", or anything that depends on it", err)
	}
	return err == nil
}

// examineDLQ checks a dead-letter queue that no redrive policy names. Setup
// leaves such a queue to whatever fills it, so the fixes use the AWS CLI.
func (e *exam) examineDLQ(ctx context.Context) {
	var dlq queueinfo.Info
	if !e.readSubject(ctx, &dlq) {
		return
	}
	e.report.DLQ, e.dlqRetention = dlq.Name, dlq.Retention
	e.checkLoneRetention(dlq)
	e.checkChain(dlq)
	e.checkVPCPolicy(dlq, "sqs:SendMessage")
	e.checkQueueKey(ctx, dlq)
	e.checkAlarms(ctx)
}

func (e *exam) readDLQ(ctx context.Context) *queueinfo.Info {
	dlq, err := queueinfo.Find(ctx, e.sqs, e.source.Redrive.DLQ)
	switch {
	case err == nil:
		e.dlqRetention = dlq.Retention
		return &dlq
	case isMissingQueue(err):
		e.add(Finding{
			Check: "dlq", Severity: Error,
			Summary: fmt.Sprintf("The dead-letter queue %s does not exist.", e.report.DLQ),
			Reason:  "The redrive policy names it, so failed messages have nowhere to go. SQS gives the same error if sqs:GetQueueUrl is denied on it.",
			Fix:     e.run(advice.Setup),
		})
	default:
		e.unchecked("dlq", "the retention, policies and encryption of "+e.report.DLQ, err)
	}
	return nil
}

func isMissingQueue(err error) bool {
	_, missing := errors.AsType[*types.QueueDoesNotExist](err)
	return missing
}
