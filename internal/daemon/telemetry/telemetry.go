// Package telemetry turns the events and statuses of workers into Prometheus
// and CloudWatch metrics. No label or dimension comes from a message or an
// error, so the number of series is bounded.
package telemetry

import (
	"slices"
	"time"

	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/worker"
)

// timing is how long an event's handler ran, and how old the message was when
// it began. It is not ok if the event is not the end of a run.
func timing(e worker.Event) (took, age time.Duration, ok bool) {
	switch e.Kind {
	case worker.EventSucceeded:
	case worker.EventFailed, worker.EventDropped:
		if e.Duration == 0 {
			return 0, 0, false // released without running it
		}
	default:
		return 0, 0, false
	}
	if !e.SentAt.IsZero() {
		age = max(0, e.Time.Sub(e.SentAt)-e.Duration) // SQS's clock may be ahead of ours
	}
	return e.Duration, age, true
}

// byName adds up queues that share a name, as those of two Regions can.
func byName(statuses []worker.Status) map[string]worker.Status {
	merged := make(map[string]worker.Status, len(statuses))
	for _, s := range statuses {
		if other, ok := merged[s.Queue]; ok {
			s.Running += other.Running
			s.InFlight += other.InFlight
			s.Limit += other.Limit
			s.Held += other.Held
			s.PartitionsDown += other.PartitionsDown
			s.StuckFor = max(s.StuckFor, other.StuckFor)
			s.Limits = board.AddLimits(slices.Concat(s.Limits, other.Limits))
			s.WhyNotReady += other.WhyNotReady
			if s.Breaker == worker.BreakerClosed {
				s.Breaker = other.Breaker
			}
		}
		merged[s.Queue] = s
	}
	return merged
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
