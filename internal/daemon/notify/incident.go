package notify

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/sqsward/sqsward/worker"
)

const (
	remindAfter = time.Hour
	// outageSpacing keeps a breaker that flaps from being announced each time.
	outageSpacing = 10 * time.Minute
	// partitionDelay lets an outage of the whole handler show itself before a partition is blamed.
	partitionDelay = time.Minute
	// A worker that has said nothing of an incident for witnessLife has stopped.
	witnessLife = 5 * reviewInterval / 2
	// These bound the notices, and the stored item.
	maxPartitions = 5
	maxWitnesses  = 200
)

// incidents are what a queue's workers have told people. They agree on them
// through the store, so that a fleet speaks once.
type incidents struct {
	Version     int                 `json:"version"`
	ByPartition map[string]incident `json:"by_partition"` // "" is the whole queue
}

// incident is a time in which a queue or a partition does not work. It has one
// notice, a reminder each hour, and one notice at its end.
type incident struct {
	Kind   kind      `json:"kind"` // of its last notice
	Cause  string    `json:"cause,omitempty"`
	Since  time.Time `json:"since"`
	Told   time.Time `json:"told"`   // when it was last said to be going on
	Teller string    `json:"teller"` // the review that won the right to send the last notice
	Over   bool      `json:"over,omitempty"`
	// Witnesses are the workers that are in it, and Seen is when one last had a failure.
	Witnesses map[string]witness `json:"witnesses,omitempty"`
	Seen      time.Time          `json:"seen"`
}

type witness struct {
	At      int64 `json:"at"` // Unix time
	Waiting int   `json:"waiting"`
}

// outlook is what one worker knows at one review.
type outlook struct {
	worker, review         string
	now, succeeded, failed time.Time
	resumed                time.Time
	troubles               map[string]worker.Event // by partition, the latest event of each
}

func began(e worker.Event) time.Time { return e.Time.Add(-e.Duration) }

// catchUp adds what a worker told by itself while the store was failing.
func (all *incidents) catchUp(alone incidents) (changed bool) {
	if all.ByPartition == nil {
		all.ByPartition = map[string]incident{}
	}
	for partition, in := range alone.ByPartition {
		if stored := all.ByPartition[partition]; in.Told.After(stored.Told) || (in.Told.Equal(stored.Told) && in.Over && !stored.Over) {
			all.ByPartition[partition], changed = in, true
		}
	}
	return changed
}

// take changes the incidents by what a worker knows, and reports whether it did.
// Taking the same outlook again sends nothing more.
func (all *incidents) take(o outlook) (changed bool) {
	all.Version = formatVersion
	for partition, in := range all.ByPartition {
		if _, ours := o.troubles[partition]; ours {
			continue
		}
		if in.Over && in.Teller != o.review && o.now.Sub(in.Told) >= outageSpacing {
			delete(all.ByPartition, partition) // tidying is not worth a write
		} else if !in.Over && in.leave(o) {
			all.ByPartition[partition], changed = in, true
		}
	}
	for _, partition := range slices.Sorted(maps.Keys(o.troubles)) {
		e := o.troubles[partition]
		in, known := all.ByPartition[partition]
		if !known || in.Over {
			if !all.mayOpen(e, o) {
				continue
			}
			in = incident{Since: began(e).UTC()}
		}
		in.join(e, o)
		all.ByPartition[partition], changed = in, true
	}
	return changed
}

func (all *incidents) mayOpen(e worker.Event, o outlook) bool {
	early := e.Kind == worker.EventBreakerOpened || e.Kind == worker.EventPartitionDown
	if early && o.now.Sub(all.ByPartition[e.Partition].Told) < outageSpacing {
		return false
	}
	if e.Partition == "" {
		return true
	}
	open, alike := 0, false
	for partition, in := range all.ByPartition {
		if partition != "" && !in.Over {
			open++
		}
		alike = alike || in.Cause == e.Cause
	}
	_, wholeIsDown := o.troubles[""]
	// Just after an outage, a partition has had no success only because its turn has not come.
	premature := early && (alike || o.now.Sub(e.Time) < partitionDelay) || e.Kind == worker.EventStuck && o.now.Sub(o.resumed) < stuckAfter
	return !wholeIsDown && open < maxPartitions && !premature
}

func (in *incident) join(e worker.Event, o outlook) {
	_, member := in.Witnesses[o.worker]
	in.forgetStopped(o.now)
	if member || len(in.Witnesses) < maxWitnesses {
		in.Witnesses[o.worker] = witness{o.now.Unix(), e.Waiting}
	}
	if o.failed.After(in.Seen) {
		in.Seen = o.failed.UTC()
	}
	// What was one worker's trouble, long borne by the others, is now theirs too.
	spread := !member && o.succeeded.Sub(in.Told) > outageSpacing/2
	blocked := e.Kind == worker.EventBlocked
	if o.now.Sub(in.Told) >= remindAfter || spread || (blocked && in.Kind != kindBlocked) {
		in.Kind, in.Cause, in.Told, in.Teller = kind(e.Kind), e.Cause, o.now.UTC(), o.review
	}
}

// leave ends the incident if no worker is left in it, and this one has had a success.
// That may be a new worker, whose deployment was the cure.
func (in *incident) leave(o outlook) (changed bool) {
	before := len(in.Witnesses)
	in.forgetStopped(o.now)
	delete(in.Witnesses, o.worker)
	if len(in.Witnesses) == 0 && !o.succeeded.Before(in.Seen) {
		in.Over, in.Teller = true, o.review
	}
	return in.Over || len(in.Witnesses) < before
}

func (in *incident) forgetStopped(now time.Time) {
	live := map[string]witness{}
	for id, w := range in.Witnesses {
		if now.Sub(time.Unix(w.At, 0)) < witnessLife {
			live[id] = w
		}
	}
	in.Witnesses = live
}

func (in incident) waiting() (n int) {
	for _, w := range in.Witnesses {
		n += w.Waiting
	}
	return n
}

// ending is the kind of its last notice, which answers the one before.
func (in incident) ending() kind {
	return cmp.Or(map[kind]kind{kindBreakerOpened: kindBreakerClosed}[in.Kind], kindRecovered)
}
