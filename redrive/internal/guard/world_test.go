package guard

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/store/evidence"
)

// world models the two queues, a move task and a consumer, a second at a time.
type world struct {
	deadLetters int

	failing     func(nth int) bool // whether the nth message consumed fails
	bounceAfter int                // seconds from a failing message's first receive to the DLQ
	handleTime  int                // seconds that a success stays in flight
	capacity    int                // messages taken a second; zero means any number
	breaker     bool               // five failures in a row stop intake for good
	absentUntil int                // second at which the consumer starts
	waiting     int                // messages in the source at the start
	delay       int                // seconds for which the source delays each message
	scheduled   int                // other messages that their senders have delayed
	traffic     float64            // other messages in flight, on average
	tide        int                // seconds in which the other traffic and failures rise and ebb; zero keeps them steady
	tidePhase   float64
	background  float64 // unrelated dead letters a second

	movedLag, dlqLag, sourceLag lag
	cancelDelay                 int  // seconds for which a cancelled task goes on
	chases                      bool // a task also moves late arrivals
	canary                      int
	toMove                      int // the task's own count of the dead letters
	uncounted                   int // dead letters that the depth left out at the start
	expiring, expireAt          int // so many dead letters expire, at that second
	overspeed                   int // messages a second that a task moves beyond its rate

	// reported is the share of messages that go to workers that report on them, two seconds late.
	reported float64

	rng *rand.Rand
}

// lag makes a count either so many seconds old, or updated only that often.
type lag struct {
	seconds int
	stepped bool
	phase   int
}

func (l lag) shownAt(now int) int {
	if l.stepped && l.seconds > 0 {
		return max(0, now-(now+l.phase)%l.seconds)
	}
	return max(0, now-l.seconds)
}

func always(int) bool { return true }
func never(int) bool  { return false }

// ending is what really happened, beside what the machine concluded.
type ending struct {
	outcome Outcome
	status  Status
	moved   int
	rates   []int // of each task
	pauses  []Pause
	seconds int
	backlog int // the most that ever waited in the source
}

type counts struct {
	moved, dlq int
	source     queueinfo.Depth
	outcomes   evidence.Tally
}

type handled struct{ failed, reported bool }

type simulation struct {
	world
	counts
	now       int
	history   []counts
	leaving   map[int][]handled // by second
	maturing  map[int]int       // by second; messages whose delay ends
	consumed  int
	failedRun int

	task                 TaskState
	rate, quota, stopsAt int
}

const longestRun = 6 * 60 * 60

func (w world) run(cfg Config) ending {
	if w.rng == nil {
		w.rng = rand.New(rand.NewPCG(1, 1))
	}
	s := &simulation{world: w, leaving: map[int][]handled{}, maturing: map[int]int{}}
	s.dlq, s.source.Visible, s.source.Delayed = w.deadLetters, w.waiting, w.scheduled
	s.remember()
	cfg.Depth, cfg.Source, cfg.Canary = s.dlq-w.uncounted, s.history[0].source, w.canary > 0
	cfg.LongestDelay = time.Duration(w.delay) * time.Second
	cfg.ShortestDelay = cfg.LongestDelay
	if w.reported > 0 {
		cfg.Watched = cfg.Depth
	}
	m := New(cfg)
	s.move(w.canary)

	var end ending
	for ; s.now < longestRun; s.tick() {
		step := m.Next(s.sample())
		end.status, end.moved, end.seconds = m.Status(), s.moved, s.now
		end.backlog = max(end.backlog, s.source.Visible)
		switch step.Action {
		case Start:
			s.task, s.rate, s.quota, s.stopsAt = TaskActive, end.status.Rate, s.dlq, math.MaxInt
			end.rates = append(end.rates, s.rate)
		case Cancel:
			s.stopsAt = s.now + s.cancelDelay
			end.pauses = append(end.pauses, end.status.Pause)
		case Finish:
			end.outcome = step.Outcome
			return end
		}
	}
	return end
}

func (s *simulation) sample() Sample {
	moved := s.history[s.movedLag.shownAt(s.now)].moved
	return Sample{
		At:     time.Duration(s.now) * time.Second,
		Task:   s.task,
		Moved:  max(moved, s.canary),
		ToMove: s.toMove,
		DLQ:    s.history[s.dlqLag.shownAt(s.now)].dlq,
		Source: s.history[s.sourceLag.shownAt(s.now)].source,

		Outcomes: s.history[max(0, s.now-2)].outcomes,
	}
}

func (s *simulation) tick() {
	s.now++
	s.mature()
	if s.now == s.expireAt {
		s.dlq, s.quota = s.dlq-s.expiring, s.quota-s.expiring
	}
	s.runTask()
	s.consume()
	for _, m := range s.leaving[s.now] {
		s.source.InFlight--
		switch {
		case m.reported && m.failed:
			s.outcomes.Retrying--
			s.outcomes.Failed++
		case m.reported:
			s.outcomes.Running--
			s.outcomes.Succeeded++
		}
		if m.failed {
			s.dlq++
		}
	}
	delete(s.leaving, s.now)
	s.outcomes.Taking = s.reported > 0 && s.now >= s.absentUntil && !s.outcomes.Blocked
	s.dlq += s.poisson(s.background * s.tideLevel())
	s.remember()
}

// tideLevel swings between none and twice the average.
func (s *simulation) tideLevel() float64 {
	if s.tide == 0 {
		return 1
	}
	return 1 + math.Sin(2*math.Pi*(float64(s.now)/float64(s.tide)+s.tidePhase))
}

func (s *simulation) remember() {
	shown := s.counts
	shown.source.InFlight += s.poisson(s.traffic * s.tideLevel())
	s.history = append(s.history, shown)
}

func (s *simulation) runTask() {
	switch {
	case s.task != TaskActive:
		return
	case s.now > s.stopsAt:
		s.task = TaskNone
		return
	case s.chases:
		s.quota = s.dlq
	}
	n := min(s.rate+s.overspeed, s.quota)
	s.move(n)
	if s.quota -= n; s.quota == 0 {
		s.task = TaskCompleted
	}
}

func (s *simulation) move(n int) {
	s.dlq, s.moved, s.source.Delayed = s.dlq-n, s.moved+n, s.source.Delayed+n
	s.maturing[s.now+s.delay] += n
	s.mature()
}

func (s *simulation) mature() {
	n := s.maturing[s.now]
	s.source.Delayed, s.source.Visible = s.source.Delayed-n, s.source.Visible+n
	delete(s.maturing, s.now)
}

func (s *simulation) consume() {
	for taken := 0; s.now >= s.absentUntil && s.source.Visible > 0 && (s.capacity == 0 || taken < s.capacity); taken++ {
		if s.breaker && s.failedRun >= 5 {
			s.outcomes.Blocked = true
			return
		}
		s.source.Visible--
		s.source.InFlight++
		failed, stay := s.failing(s.consumed), s.handleTime
		s.consumed++
		reported := s.report(failed)
		if !failed {
			s.failedRun = 0
		} else if s.failedRun, stay = s.failedRun+1, s.bounceAfter; s.breaker && s.failedRun <= 5 && s.failing(s.consumed) {
			continue // held through the outage
		}
		s.leaving[s.now+stay] = append(s.leaving[s.now+stay], handled{failed, reported})
	}
}

// report leaves out what was waiting at the start, and the late arrivals that a task moved.
func (s *simulation) report(failed bool) bool {
	if s.reported == 0 || s.consumed <= s.waiting || s.consumed > s.waiting+s.deadLetters || s.rng.Float64() >= s.reported {
		return false
	}
	s.outcomes.Seen++
	if failed {
		s.outcomes.Retrying++
	} else {
		s.outcomes.Running++
	}
	return true
}

func (s *simulation) poisson(mean float64) int {
	n := 0
	for sum := s.rng.ExpFloat64(); sum < mean; sum += s.rng.ExpFloat64() {
		n++
	}
	return n
}
