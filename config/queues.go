package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/configspec"
)

// Queue is one queue with the settings of its worker.
type Queue struct {
	Queue    string `key:"queue" names:"true" help:"Source queue: a name, URL or ARN."`
	Weight   int    `key:"weight" default:"1" min:"1" max:"1000" help:"Share of the concurrency among backlogged queues of one priority."`
	Priority int    `key:"priority" default:"0" help:"A queue with a higher priority is served first."`
	Worker
	// Alarms and Notify are nil unless the entry has keys of its own in them.
	// Then they are complete, and replace the top-level sections.
	Alarms *Alarms `key:"alarms"`
	Notify *Notify `key:"notify"`
}

// optionalSections are the pointers of a Queue.
var optionalSections = []string{"alarms", "notify"}

// has reports whether the entry has its own value of a key or section.
func (q *Queue) has(key string) bool {
	switch {
	case within(key, "alarms"):
		return q.Alarms != nil
	case within(key, "notify"):
		return q.Notify != nil
	}
	return key != "" && slices.ContainsFunc(configspec.Leaves(workerType), func(f configspec.Field) bool { return within(f.Key, key) })
}

// inherit gives a queue's entry the top-level values of the keys that it leaves
// out. Those that it cleared get their defaults.
func (d *decoder) inherit(s *scope, cleared []string) {
	written := slices.Concat(slices.Collect(maps.Keys(s.values)), cleared)
	leaves := configspec.Leaves(workerType)
	for _, section := range optionalSections {
		if slices.ContainsFunc(written, func(key string) bool { return within(key, section) }) {
			s.present = append(s.present, section)
			leaves = append(leaves, slices.DeleteFunc(configspec.Leaves(queueType), func(f configspec.Field) bool { return !within(f.Key, section) })...)
		}
	}
	s.inherited = map[string]bool{}
	for _, f := range leaves {
		if top := d.top[f.Key]; top != nil && (!slices.Contains(written, f.Key) || top.origin.rank > rankEntry) {
			s.values[f.Key], s.inherited[f.Key] = top, true
		}
	}
}

// Selected gives the queues to act on. If the key queue is set, that is its
// entry in Queues, or the top-level settings if it has none. Otherwise it is
// all of Queues, which may be empty.
func (c *Config) Selected() []Queue {
	if c.Queue == "" {
		return slices.Clone(c.Queues)
	}
	for _, entry := range c.Queues {
		if sameQueue(entry.Queue, c.Queue) {
			if len(c.Queue) > len(entry.Queue) {
				entry.Queue = c.Queue // a URL or ARN says more than a name
			}
			return []Queue{entry}
		}
	}
	return []Queue{{Queue: c.Queue, Weight: 1, Worker: c.Worker}}
}

// selectedPaths says where the selected queues get a key or section from.
func (c *Config) selectedPaths(key string) (paths []string) {
	for i, entry := range c.Queues {
		switch {
		case c.Queue != "" && !sameQueue(entry.Queue, c.Queue):
		case entry.has(key):
			paths = append(paths, fmt.Sprintf("queues[%d].%s", i, key))
		default:
			paths = append(paths, key)
		}
	}
	if len(paths) == 0 {
		return []string{key}
	}
	return paths
}

// dropOrphanedDLQ removes a dlq that was written beside a queue which a stronger
// layer replaces with another. Commands would act on the wrong dead letters.
func dropOrphanedDLQ(layers []layer) {
	var chosen *node
	for _, l := range slices.Backward(layers) {
		switch queue := l["queue"]; {
		case chosen == nil:
			chosen = queue
		case queue != nil && !sameQueue(queue.text, chosen.text):
			delete(l, "dlq")
		}
	}
}

// chooseQueues narrows the work to what a stronger layer names. A dlq that is
// one of dlqs has no source, whatever queue the file names.
func (d *decoder) chooseQueues(c *Config) {
	// A queue that was left in the file when queues was added would leave the others unserved.
	if one := d.top["queue"]; one != nil && one.origin.rank == rankFile && len(c.Queues) > 0 {
		d.fail(one.origin, "queue", "is set as well as queues, so only this queue would be consumed: move it into that list; to run only one entry, name it in SQSWARD_QUEUE")
	}
	overrides := func(key, other string) bool {
		return d.top[key] != nil && (d.top[other] == nil || d.top[key].origin.rank > d.top[other].origin.rank)
	}
	if c.listsDLQ(c.DLQ) && overrides("dlq", "queue") {
		c.Queue, c.Queues, c.DLQ, c.DLQs = "", nil, "", []string{c.DLQ}
	} else if overrides("queue", "dlqs") || overrides("dlq", "dlqs") || overrides("queues", "dlqs") {
		c.DLQs = nil
	}
}

func (c *Config) listsDLQ(queue string) bool {
	return slices.ContainsFunc(c.DLQs, func(listed string) bool { return sameQueue(listed, queue) })
}

func (q *Queue) validate(check checker) {
	check.failIf(q.Queue == "", "queue", "is missing: each entry names its queue")
	check.queue("queue", q.Queue)
}

func (c *Config) checkQueues(check checker) {
	for i, entry := range c.Queues {
		repeated := slices.ContainsFunc(c.Queues[:i], func(earlier Queue) bool { return sameQueue(earlier.Queue, entry.Queue) })
		check.failIf(repeated, fmt.Sprintf("queues[%d].queue", i), "%s is listed twice", entry.Queue)
		check.failIf(c.listsDLQ(entry.Queue), "dlqs", "%s is in queues too: remove it from one of them", entry.Queue)
	}
	for _, dlq := range c.DLQs {
		check.failIf(dlq == "", "dlqs", "has an empty entry")
		check.queue("dlqs", dlq)
	}
}

// sameQueue compares the parts of an address that both references state.
func sameQueue(one, other string) bool {
	a, errA := queueinfo.Parse(one)
	b, errB := queueinfo.Parse(other)
	return errA == nil && errB == nil && a.Same(b)
}
