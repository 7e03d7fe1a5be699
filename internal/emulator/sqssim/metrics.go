package sqssim

import (
	"sort"
	"time"
)

// These are counted in metric periods, which are minutes on AWS.
const (
	periodsUntilAsleep = 6 * 60
	periodsToWake      = 15
	periodsKept        = 8 * 24 * 60
)

// poisonReceives takes a standard queue's message out of the age metric, and to the back of the queue.
const poisonReceives = 3

// period is what a queue reports for one metric period.
type period struct {
	start                                  instant
	depth                                  depth
	oldest                                 time.Duration
	sent, received, deleted, emptyReceives int
}

type metrics struct {
	current    period
	periodEnd  instant
	past       []period
	lastActive instant
	// Periods that start from wokeAt on are withheld until periodsToWake have passed.
	wokeAt instant
}

var metricValues = map[string]func(period) int{
	"ApproximateNumberOfMessagesVisible":    func(p period) int { return p.depth[visible] },
	"ApproximateNumberOfMessagesNotVisible": func(p period) int { return p.depth[inFlight] },
	"ApproximateNumberOfMessagesDelayed":    func(p period) int { return p.depth[delayed] },
	"ApproximateAgeOfOldestMessage":         func(p period) int { return int(p.oldest / time.Second) },
	"NumberOfMessagesSent":                  func(p period) int { return p.sent },
	"NumberOfMessagesReceived":              func(p period) int { return p.received },
	"NumberOfMessagesDeleted":               func(p period) int { return p.deleted },
	"NumberOfEmptyReceives":                 func(p period) int { return p.emptyReceives },
}

func (q *queue) asleep(at instant) bool {
	return at-q.metrics.lastActive > periodsUntilAsleep*q.service.opts.AlarmPeriod
}

func (q *queue) noteActivity() {
	if q.asleep(q.service.now) {
		q.metrics.wokeAt = q.metrics.current.start
	}
	q.metrics.lastActive = q.service.now
}

func (q *queue) closePeriod() {
	m := &q.metrics
	end := m.periodEnd
	if len(q.retained) > 0 {
		m.lastActive = end
	}
	if !q.asleep(end) {
		m.current.depth = q.depth
		if front := q.ages.Front(); front != nil {
			m.current.oldest = end - front.Value.(*message).arrivedAt
		}
		m.past = append(m.past, m.current)
		m.past = m.past[max(0, len(m.past)-periodsKept):]
	}
	m.current, m.periodEnd = period{start: end}, end+q.service.opts.AlarmPeriod
}

// Metric yields the points of an AWS/SQS metric whose periods start in [from, to).
func (s *Service) Metric(queueName, metric string, from, to time.Time, yield func(at time.Time, value float64)) {
	s.lock()
	defer s.unlock()
	q, value := s.open(queueName), metricValues[metric]
	if q == nil || value == nil {
		return
	}
	end := instant(to.UnixNano())
	if s.now < q.metrics.wokeAt+periodsToWake*s.opts.AlarmPeriod {
		end = min(end, q.metrics.wokeAt)
	}
	past := q.metrics.past
	first := sort.Search(len(past), func(i int) bool { return past[i].start >= instant(from.UnixNano()) })
	for _, p := range past[first:] {
		if p.start >= end {
			return
		}
		yield(time.Unix(0, int64(p.start)), float64(value(p)))
	}
}
