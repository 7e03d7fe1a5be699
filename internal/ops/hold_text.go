package ops

import "github.com/sqsward/sqsward/redrive"

// DescribeHold says why a redrive is not moving messages. What is before the first comma can stand alone.
func DescribeHold(hold redrive.Hold) string {
	return map[redrive.Hold]string{
		redrive.HoldCanary:      "watching the canary, before the rest move",
		redrive.HoldReturns:     "paused, as messages seem to be failing again",
		redrive.HoldStalled:     "paused, as the consumer is not finishing the messages that it receives",
		redrive.HoldOverrun:     "paused, until SQS's counts catch up",
		redrive.HoldBacklog:     "paused, until the backlog has halved",
		redrive.HoldPaused:      "paused, as the workers are",
		redrive.HoldRamp:        "speeding up",
		redrive.HoldSettling:    "waiting for the last outcomes, which can take a minute or more",
		redrive.HoldMarking:     "reading the dead letters, so that workers can report on each",
		redrive.HoldCauses:      "reading the dead letters, to see which have come back",
		redrive.HoldInterrupted: "cancelling the task, which takes SQS a few seconds",
	}[hold]
}
