package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/text/advice"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

const (
	manyReceives     = 100
	longestRetention = 14 * 24 * time.Hour
)

func (e *exam) checkRedrivePolicy(ctx context.Context) bool {
	if policy := e.source.Redrive; policy != nil {
		e.pass("redrive-policy", "Failed messages go to %s.", policy.DLQ.Name)
		return true
	}
	finding := Finding{
		Check: "redrive-policy", Severity: Error,
		Summary: e.Queue.Name + " has no redrive policy.",
		Reason:  fmt.Sprintf("A failing message is retried for %s and then deleted, and nobody is told.", termtext.Duration(e.source.Retention)),
		Fix:     e.run(advice.Setup),
	}
	if fedBy := queueinfo.FedBy(ctx, e.sqs, e.source.URL); fedBy != "" {
		finding.Reason = "It is a dead-letter queue itself, and not a source."
		finding.Fix = advice.Doctor.For(advice.Queue(fedBy))
	} else if e.Queue.NamedLikeDLQ() {
		finding.Reason = "Its name suggests that it is a dead-letter queue itself, and not a source."
		finding.Fix = advice.Doctor.For(advice.AsDLQ(e.Selector))
	}
	e.add(finding)
	return false
}

func (e *exam) checkMaxReceives() {
	count := e.source.Redrive.MaxReceives
	finding := Finding{Check: "max-receives", Severity: Warning, Summary: fmt.Sprintf("maxReceiveCount is %d.", count), Fix: e.run(advice.SetMaxReceives.With("5"))}
	switch {
	case count == 1:
		finding.Reason = "A message has no receive to spare, so one killed worker or lost answer dead-letters it."
	case count > manyReceives:
		finding.Reason = "A bad message is received that many times before anyone is notified."
	default:
		e.pass(finding.Check, "A message gets %d receives.", count)
		return
	}
	e.add(finding)
}

func (e *exam) checkRetention(dlq queueinfo.Info) {
	have, source := termtext.Duration(dlq.Retention), termtext.Duration(e.source.Retention)
	if dlq.Retention > e.source.Retention || (dlq.FIFO() && dlq.Retention == longestRetention) {
		e.pass("dlq-retention", "%s keeps messages for %s, and %s for %s.", dlq.Name, have, e.source.Name, source)
		return
	}
	finding := Finding{
		Check: "dlq-retention", Severity: Warning,
		Summary: fmt.Sprintf("%s keeps messages for %s, which is no longer than the %s retention of %s.", dlq.Name, have, source, e.source.Name),
		Reason:  "Retention counts from when a message was first sent, so an old message can expire as soon as it is dead-lettered.",
		Fix:     e.run(advice.SetDLQRetention.With("14d")),
	}
	if dlq.FIFO() {
		finding.Reason = "A person has to deal with dead letters, so they need a longer retention than the source's messages."
	}
	if e.source.Retention == longestRetention {
		finding.Fix = "14d is the most that SQS allows, so shorten the source's: " + e.run(advice.SetRetention.With("10d"))
	}
	e.add(finding)
}

func (e *exam) checkLoneRetention(dlq queueinfo.Info) {
	retention := termtext.Duration(dlq.Retention)
	if dlq.Retention == longestRetention {
		e.pass("dlq-retention", "%s keeps messages for %s.", dlq.Name, retention)
		return
	}
	e.add(Finding{
		Check: "dlq-retention", Severity: Warning,
		Summary: fmt.Sprintf("%s keeps messages for %s, where SQS allows 14d.", dlq.Name, retention),
		Reason:  "SQS silently deletes dead letters when the retention ends, perhaps before anyone has dealt with them.",
		Fix:     advice.SetAttributes(dlq.URL, "MessageRetentionPeriod=1209600", e.aws.Region),
	})
}

func (e *exam) checkChain(dlq queueinfo.Info) {
	if dlq.Redrive == nil {
		e.pass("dlq-chain", "%s has no redrive policy of its own.", dlq.Name)
		return
	}
	e.add(Finding{
		Check: "dlq-chain", Severity: Warning,
		Summary: fmt.Sprintf("%s has a redrive policy of its own, to %s.", dlq.Name, dlq.Redrive.DLQ.Name),
		Reason:  "Dead letters keep their receive count and each read adds to it, so listing them can move them on to that queue.",
		Fix:     advice.SetAttributes(dlq.URL, `{"RedrivePolicy":""}`, e.aws.Region),
	})
}

func (e *exam) checkAllowPolicy(dlq queueinfo.Info) {
	if dlq.Allow.Admits(e.source.ARN()) {
		e.pass("allow-policy", "%s takes dead letters from %s.", dlq.Name, e.source.Name)
		return
	}
	e.add(Finding{
		Check: "allow-policy", Severity: Error,
		Summary: fmt.Sprintf("The redrive allow policy of %s excludes %s.", dlq.Name, e.source.Name),
		Reason:  "The source is not permitted to use it as its dead-letter queue, and SQS will refuse the next change to its redrive policy.",
		Fix:     e.run(advice.Setup),
	})
}

func (e *exam) checkFIFO() {
	if !e.source.FIFO() {
		return
	}
	e.add(Finding{
		Check: "fifo-order", Severity: Note,
		Summary: "Dead-lettering breaks a FIFO group's order.",
		Reason:  "Once a message is dead-lettered, the later messages of its group run, and a redrive puts it after them.",
		Fix:     "Where order must hold, have the handler refuse a message whose predecessor it has not seen.",
	})
	if e.NoWorker {
		return
	}
	if !e.FIFOBatch {
		e.pass("fifo-batch", "Messages are received one at a time, so only a failing one uses up attempts.")
		return
	}
	e.add(Finding{
		Check: "fifo-batch", Severity: Warning,
		Summary: "FIFO batching is on.",
		Reason:  "Messages received behind a failing one use up their receives with it, and can be dead-lettered without ever running.",
		Fix:     "Turn fifo_batch off, unless the saving in requests is worth that.",
	})
}

func (e *exam) checkIdempotency(dlq queueinfo.Info) {
	switch {
	case e.KeyRetention == 0:
	case e.KeyRetention >= dlq.Retention:
		e.pass("idempotency", "Idempotency keys are remembered for as long as a dead letter can wait.")
	default:
		e.add(Finding{
			Check: "idempotency", Severity: Warning,
			Summary: fmt.Sprintf("Idempotency keys are remembered for %s, but dead letters wait for up to %s.", termtext.Duration(e.KeyRetention), termtext.Duration(dlq.Retention)),
			Reason:  "A late redrive of a duplicate would do its work again.",
			Fix:     "Set idempotency.retention to 15d.",
		})
	}
}
