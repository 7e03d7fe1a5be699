package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/sqsward/sqsward/internal/configspec/defaults"
	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/store/cas"
	"github.com/sqsward/sqsward/worker/internal/budget"
)

const (
	// giveBackTimeout is how long a stopping worker tries to return its shares, which otherwise expire.
	giveBackTimeout = 2 * time.Second
	admissionMemory = 2 * time.Second
)

// Limit is a rate or a concurrency that a whole fleet keeps to. A message that
// waits for one holds no slot and spends no receive. Every call of the handler
// counts, and so does each message of a batch.
type Limit struct {
	// Name is shared by all the workers, on any queue, that give it and use the
	// same [Config.Store]. The workers of one [Pool] must have the same store.
	Name string

	// Rate is how many jobs, or how much Cost, may start in each Period. They
	// are spread evenly over it.
	Rate float64
	// Period is from a second to a day. Zero means a second.
	Period time.Duration
	// Cost, if set, estimates what a message takes of Rate, and [ReportCost]
	// corrects it. Like [Config.Partition] it sees the message as it was received,
	// must be quick, and may be called from several goroutines. An error fails
	// that message for good, and so does a cost that is negative, or more than
	// the rate gives in both a Period and ten minutes.
	Cost func(*Message) (float64, error)

	// Concurrency is how many jobs may run at once. Set either it or Rate.
	Concurrency int

	// PerPartition gives each partition a limit of this size to itself. Without
	// [Config.Partition] that is each group id. Messages with none share one.
	PerPartition bool
}

// LimitUse is how much of a [Limit] one worker uses.
type LimitUse = board.LimitUse

func (l Limit) spec() budget.Limit {
	spec := budget.Limit{Name: l.Name, Rate: l.Rate, Costed: l.Cost != nil, Concurrency: l.Concurrency, PerPartition: l.PerPartition}
	if l.Concurrency == 0 {
		spec.Period = cmp.Or(l.Period, time.Second)
	}
	return spec
}

func (l Limit) validate() error {
	switch {
	case !defaults.LimitName.MatchString(l.Name):
		return errors.New("its Name must be 1 to 100 letters, digits, dots, colons, hyphens or underscores")
	case (l.Rate == 0) == (l.Concurrency == 0):
		return errors.New("set either Rate or Concurrency; for both, give two limits")
	case l.Rate != 0:
		return errors.Join(within("Rate", l.Rate, 0.001, 1e12), within("Period", l.spec().Period, time.Second, 24*time.Hour))
	case l.Cost != nil || l.Period != 0:
		return errors.New("only a Rate has a Cost and a Period; a Concurrency counts jobs")
	}
	return within("Concurrency", l.Concurrency, 1, maxConcurrency)
}

func (c Config) validateLimits() error {
	var problems []error
	if len(c.Limits) > 0 && c.Store == nil {
		problems = append(problems, errors.New("there are Limits without a Store to share them in; open one from worker/store"))
	}
	named := map[string]bool{}
	for _, l := range c.Limits {
		err := l.validate()
		if named[l.Name] {
			err = errors.New("its Name is given twice")
		}
		if named[l.Name] = true; err != nil {
			problems = append(problems, fmt.Errorf("limit %q: %w", l.Name, err))
		}
	}
	return errors.Join(problems...)
}

// ticket is what a message asks of the limits.
type ticket = budget.Job

// limits keeps a worker to its Limits and its RateLimit. It is nil if there are none.
type limits struct {
	list       []Limit
	member     *budget.Member
	log        *slog.Logger
	admitted   float64 // fading over admissionMemory
	admittedAt time.Time
	warned     bool
	used       []LimitUse
	usedAt     time.Time
	// byGroup makes the group id the partition also where the engine has none, as on a FIFO queue.
	byGroup bool
}

func newLimits(c Config, log *slog.Logger) *limits {
	if len(c.Limits) == 0 && c.RateLimit == 0 {
		return nil
	}
	shared := new(budget.Budget)
	if c.Share.Pool != nil {
		shared = &c.Share.Pool.budget
	}
	joining := budget.Config{OwnRate: c.RateLimit, Priority: c.Share.Priority, Weight: c.Share.Weight, Log: c.Logger, Store: budgetStore{c.Store, failure.Redactor{Patterns: c.Redact}}}
	for _, l := range c.Limits {
		joining.Limits = append(joining.Limits, l.spec())
	}
	return &limits{list: c.Limits, member: shared.Join(joining), log: log, byGroup: c.Partition == nil}
}

// price runs the user's functions, so it is not for the engine's goroutine.
func (l *limits) price(m *Message, partition string) (*ticket, error) {
	if l == nil {
		return nil, nil
	}
	if l.byGroup {
		partition = m.GroupID
	}
	costs, err := costsOf(m, l.list)
	return &ticket{Partition: partition, Costs: costs}, err
}

func costsOf(m *Message, limits []Limit) (costs []float64, err error) {
	costs = make([]float64, len(limits))
	for i, limit := range limits {
		if costs[i], err = limit.costOf(m); err != nil {
			return nil, &failure.Note{
				Err: fmt.Errorf("no usable cost for the limit %s: %w", limit.Name, err), Class: string(ClassPermanent), Cause: "invalid-cost", Invalid: true,
			}
		}
	}
	return costs, nil
}

func (l Limit) costOf(m *Message) (cost float64, err error) {
	if l.Cost == nil {
		return 1, nil
	}
	err = protect(func() (err error) {
		cost, err = l.Cost(m)
		return err
	})
	if err != nil {
		return 0, err
	}
	return cost, within("it", cost, 0, l.spec().MaxCost())
}

// admit takes what t needs, if it can. A message that joins a batch is no new call.
func (l *limits) admit(t *ticket, now time.Time, joinsBatch bool) budget.Answer {
	if l == nil {
		return budget.Answer{OK: true}
	}
	answer := l.member.Admit(t, now, joinsBatch)
	if answer.OK {
		l.admitted, l.admittedAt = l.faded(now)+1, now
	}
	return answer
}

// lately is about how many messages the limits have just let start. A worker that
// fetched further ahead would keep messages from others for as long as a rate takes.
func (l *limits) lately(now time.Time) int {
	if l == nil {
		return math.MaxInt
	}
	return int(l.faded(now))
}

func (l *limits) faded(now time.Time) float64 {
	return l.admitted * math.Exp(-float64(now.Sub(l.admittedAt))/float64(admissionMemory))
}

func (l *limits) release(t *ticket, j *job) {
	if l == nil {
		return
	}
	j.mu.Lock()
	r := budget.Report{Skipped: !j.handling, Cost: j.cost, Known: j.costed}
	j.mu.Unlock()
	if !l.member.Release(t, r, time.Now()) && !l.warned {
		l.warned = true
		l.log.Warn("a handler reported a cost far beyond its limit; such reports are ignored, and the estimate stands", "cost", r.Cost)
	}
}

func (l *limits) wake() <-chan struct{} {
	if l == nil {
		return nil
	}
	return l.member.Wake()
}

func (l *limits) uses(now time.Time) []LimitUse {
	if l == nil || len(l.list) == 0 {
		return nil
	}
	if now.Sub(l.usedAt) >= choreInterval {
		l.used, l.usedAt = l.member.Uses(now), now
	}
	return l.used
}

func (l *limits) close() {
	if l != nil {
		ctx, cancel := context.WithTimeout(context.Background(), giveBackTimeout)
		defer cancel()
		l.member.Leave(ctx)
	}
}

// budgetStore gives errors that are fit to be logged.
type budgetStore struct {
	store    Store
	redactor failure.Redactor
}

func (s budgetStore) redact(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(s.redactor.Clean(err.Error(), nil))
}

func (s budgetStore) Load(ctx context.Context, keys ...string) (map[string]cas.Item, error) {
	items, err := s.store.Load(ctx, keys...)
	plain := make(map[string]cas.Item, len(items))
	for key, item := range items {
		plain[key] = item
	}
	return plain, s.redact(err)
}

func (s budgetStore) Swap(ctx context.Context, key, old string, next cas.Item) (bool, error) {
	stored, err := s.store.Swap(ctx, key, old, next)
	return stored, s.redact(err)
}
