package wire

import "time"

// Options tune an emulator. The zero value is instant and exact.
type Options struct {
	// Latency is the round trip of every call, spent half on each way.
	Latency time.Duration
	// AlarmPeriod is how long one minute of metrics and alarms lasts. Zero means a minute.
	AlarmPeriod time.Duration
	// AnyAlarmRate lifts the limit on PutMetricAlarm, for a test that needs very many alarms.
	AnyAlarmRate bool
	// CountLag is how stale the Approximate counts of queues and move tasks are.
	CountLag time.Duration
	// CancelLag is how long a move task goes on moving once it is CANCELLING.
	CancelLag time.Duration
	// MoveLateArrivals lets a move task take messages that arrive after its start.
	MoveLateArrivals bool
	// MissHeldMessages lets a move task complete without the messages that a
	// reader holds. On AWS it waits for them.
	MissHeldMessages bool
	// FairQueues serves the noisy groups of a standard queue last, as AWS does.
	FairQueues bool
	// InFlightLimit is the most messages a queue can have in flight. Zero means 120,000.
	InFlightLimit int
	// Policy, if set, holds every caller to it.
	Policy *Policy
	// Seed makes ids and other random choices repeat. Zero picks one at random.
	Seed uint64
}
