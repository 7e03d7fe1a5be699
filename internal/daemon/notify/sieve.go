package notify

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/worker"
)

// An hour of failures makes at most ten notices: five firsts, one for a run,
// two digests, and two more as the worker stops.
const (
	maxFirsts = 5
	// lull is the silence after which a cause is news again. It also earns one more first.
	lull = time.Hour
	// outageSpacing keeps a breaker that flaps from being announced each time.
	outageSpacing = 10 * time.Minute

	maxSubjects    = 1000
	maxDigestLines = 10
)

// digestWaits grow while failures keep coming.
var digestWaits = []time.Duration{time.Minute, 10 * time.Minute, time.Hour}

// sieve decides which of one queue's events become notices. It does no I/O.
type sieve struct {
	source       Source
	permanentRun int
	post         func(notice)

	mu     sync.Mutex
	closed bool
	run    int // permanent failures since the last success
	firsts map[kind]*rate.Limiter
	told   map[subject]time.Time // when each announced subject last came up
	digest digest
	outage outage
}

// digest is what has happened and not been told.
type digest struct {
	counts  map[subject]int
	total   int
	since   time.Time
	last    time.Time // of the latest failure, in this digest or an earlier one
	earlier int       // digests since the last lull
	timer   *time.Timer
}

type outage struct {
	untold *worker.Event // the opening, while it waits out outageSpacing
	toldAt time.Time
	timer  *time.Timer
}

func newSieve(source Source, permanentRun int, post func(notice)) *sieve {
	return &sieve{
		source: source, permanentRun: permanentRun, post: post,
		firsts: map[kind]*rate.Limiter{}, told: map[subject]time.Time{},
		digest: digest{counts: map[subject]int{}},
	}
}

func (s *sieve) observe(e worker.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	switch e.Kind {
	case worker.EventSucceeded:
		s.run = 0
	case worker.EventFailed:
		s.failed(e)
	case worker.EventUndoFailed:
		s.tell(subject{Kind: kindUndo, Step: e.Step}, e)
	case worker.EventBreakerOpened:
		s.opened(e)
	case worker.EventBreakerClosed:
		s.recovered(e)
	}
}

func (s *sieve) failed(e worker.Event) {
	if e.Phase == worker.PhaseRetrying {
		return
	}
	s.tell(subject{Kind: kindFailure, Cause: e.Cause}, e)
	if e.Class == worker.ClassPermanent {
		if s.run++; s.run == s.permanentRun {
			s.tell(subject{Kind: kindPermanentRun}, e)
		}
	}
}

// tell posts a notice if the subject is news, and otherwise counts it.
func (s *sieve) tell(about subject, e worker.Event) {
	if last, told := s.told[about]; told && e.Time.Sub(last) < lull {
		s.told[about] = e.Time
		s.count(about, e.Time)
		return
	}
	// Each kind has its own allowance, so that failures cannot crowd out a stuck undo.
	if s.firsts[about.Kind] == nil {
		s.firsts[about.Kind] = rate.NewLimiter(rate.Every(lull), maxFirsts)
	}
	if !s.firsts[about.Kind].AllowN(e.Time, 1) {
		s.count(about, e.Time)
		return
	}
	maps.DeleteFunc(s.told, func(_ subject, last time.Time) bool { return e.Time.Sub(last) >= lull })
	s.told[about] = e.Time
	n := s.source.about(about.Kind, e)
	if about.Kind == kindPermanentRun {
		n.Count = s.run
	}
	s.post(n)
}

func (s *sieve) count(about subject, at time.Time) {
	d := &s.digest
	if d.total == 0 {
		if at.Sub(d.last) >= lull {
			d.earlier = 0
		}
		d.since = at
		d.timer = time.AfterFunc(digestWaits[min(d.earlier, len(digestWaits)-1)], s.sendDigest)
	}
	d.total++
	d.last = at
	if len(d.counts) < maxSubjects || d.counts[about] > 0 || about.Kind != kindFailure {
		d.counts[about]++
	}
}

func (s *sieve) sendDigest() {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := &s.digest
	if d.total == 0 {
		return
	}
	n := s.source.notice(kindDigest, time.Now(), s.source.Queue+": "+termtext.Plural(d.total, "more failure"))
	n.Count, n.Since, n.Groups, n.Next = d.total, d.since.UTC(), largest(d.counts), s.source.command("dlq summary")
	s.post(n)

	d.timer.Stop()
	clear(d.counts)
	d.total = 0
	d.earlier++
}

// largest puts failed undos first, however few: each needs a person.
func largest(counts map[subject]int) []tally {
	tallies := make([]tally, 0, len(counts))
	for about, count := range counts {
		tallies = append(tallies, tally{about, count})
	}
	rank := map[kind]int{kindUndo: 1}
	slices.SortFunc(tallies, func(a, b tally) int {
		return cmp.Or(rank[b.Kind]-rank[a.Kind], b.Count-a.Count, cmp.Compare(a.describe(), b.describe()))
	})
	return tallies[:min(len(tallies), maxDigestLines)]
}

func (s *sieve) opened(e worker.Event) {
	s.outage.untold = &e
	if due := s.outage.toldAt.Add(outageSpacing); e.Time.Before(due) {
		s.outage.timer = time.AfterFunc(time.Until(due), s.sendOutage)
		return
	}
	s.announceOutage()
}

func (s *sieve) sendOutage() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.announceOutage()
}

func (s *sieve) announceOutage() {
	if opening := s.takeUntoldOutage(); opening != nil {
		s.outage.toldAt = time.Now()
		s.post(s.source.about(kindBreakerOpened, *opening))
	}
}

// recovered announces the end of an outage only if its start was announced.
func (s *sieve) recovered(e worker.Event) {
	if s.takeUntoldOutage() != nil {
		s.count(subject{Kind: kindBreakerOpened}, e.Time)
		return
	}
	s.post(s.source.about(kindBreakerClosed, e))
}

func (s *sieve) takeUntoldOutage() *worker.Event {
	if s.outage.timer != nil {
		s.outage.timer.Stop()
	}
	opening := s.outage.untold
	s.outage.untold = nil
	return opening
}

// flush posts all that is waiting for its time.
func (s *sieve) flush() {
	s.sendOutage()
	s.sendDigest()
}

// close flushes, and nothing is posted after it.
func (s *sieve) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.flush()
}
