package config

import "slices"

func (c *Config) listsDLQ(queue string) bool {
	return slices.ContainsFunc(c.DLQs, func(listed string) bool { return sameQueue(listed, queue) })
}

func (c *Config) checkDLQs() (problems []problem) {
	for _, dlq := range c.DLQs {
		if dlq == "" {
			problems = append(problems, problemf("dlqs", "has an empty entry"))
		}
		problems = append(problems, checkQueue("dlqs", dlq)...)
	}
	for _, entry := range c.Queues {
		if c.listsDLQ(entry.Queue) {
			problems = append(problems, problemf("dlqs", "%s is in queues too: remove it from one of them", entry.Queue))
		}
	}
	return problems
}

// chooseDLQs narrows the work to what a stronger layer names. A dlq that is
// one of dlqs has no source, whatever queue the file names.
func (d *decoder) chooseDLQs(c *Config) {
	overrides := func(key, other string) bool {
		return d.top[key] != nil && (d.top[other] == nil || d.top[key].origin.rank > d.top[other].origin.rank)
	}
	if c.listsDLQ(c.DLQ) && overrides("dlq", "queue") {
		c.Queue, c.Queues, c.DLQ, c.DLQs = "", nil, "", []string{c.DLQ}
	} else if overrides("queue", "dlqs") || overrides("dlq", "dlqs") || overrides("queues", "dlqs") {
		c.DLQs = nil
	}
}
