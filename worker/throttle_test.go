package worker_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/store/memory"
)

var (
	errRefused = worker.WithCause(worker.Throttled(errors.New("answered 503"), 0), "http-503")
	three      = queueShape{maxReceives: 3}
	// fewHeartbeats is for tests that hold many messages for long, and are not about leases.
	fewHeartbeats = queueShape{maxReceives: 3, visibility: 5 * time.Minute}
)

// api takes so many calls at once, and refuses the rest.
type api struct {
	capacity, inUse, refused atomic.Int64
	takes                    time.Duration
}

func newAPI(capacity int64, takes time.Duration) *api {
	a := &api{takes: takes}
	a.capacity.Store(capacity)
	return a
}

func (a *api) handle(ctx context.Context, _ *worker.Message) error {
	if a.inUse.Add(1) > a.capacity.Load() {
		a.inUse.Add(-1)
		a.refused.Add(1)
		time.Sleep(5 * time.Millisecond)
		return errRefused
	}
	defer a.inUse.Add(-1)
	return toil(ctx, a.takes)
}

func (r *rig) successes() int { return len(r.eventsOf(worker.EventSucceeded)) }

// wantShare waits for n messages, and checks the share of the API's capacity that they used.
func (r *rig) wantShare(a *api, n int, share float64) {
	r.t.Helper()
	ideal := time.Duration(n) * a.takes / time.Duration(a.capacity.Load())
	r.await(3*ideal, "all done", func() bool { return r.Len() == 0 })
	got := float64(ideal) / float64(r.elapsed())
	r.t.Logf("%.2f of capacity, %d refused calls", got, a.refused.Load())
	wantAtLeast(r.t, "share of capacity", got, share)
	want(r.t, "dead letters", r.DLQ.Len(), 0)
}

// sendTenants sends n messages, of five tenants in turn. The body begins with the tenant.
func (r *rig) sendTenants(n int, grouped bool) {
	messages := make([]emulator.Message, n)
	for i := range messages {
		tenant := "t" + strconv.Itoa(i%5)
		messages[i].Body = tenant + "-" + strconv.Itoa(i)
		if grouped {
			messages[i].GroupID = tenant
		}
	}
	r.SendMessages(messages...)
}

func TestLimitedHandlerIsUsedToItsCapacity(t *testing.T) {
	for _, grouped := range []bool{false, true} {
		withRig(t, three, func(t *testing.T, r *rig) {
			r.sendTenants(1000, grouped)
			a := newAPI(10, 200*time.Millisecond)
			p := r.start(worker.Config{Concurrency: 100, Handler: a.handle})
			time.Sleep(10 * time.Second)
			wantAtMost(t, "limit", p.Status().Limit, 20)
			t.Logf("%d in flight", p.Status().InFlight)
			r.wantShare(a, 1000, 0.93)
			wantAtMost(t, "refused calls", a.refused.Load(), 300)
			want(t, "lines about the limit", r.logged("the concurrency limit is below its maximum"), 1)
			want(t, "outages", len(r.eventsOf(worker.EventBreakerOpened)), 0)
		})
	}
}

func TestFleetSharesALimitedHandler(t *testing.T) {
	skipIfShort(t)
	for _, c := range []struct {
		workers, jobs int
		store         bool
	}{{1, 60, false}, {4, 60, false}, {4, 60, true}, {4, 200, false}, {4, 200, true}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			withRig(t, fewHeartbeats, func(t *testing.T, r *rig) {
				r.SendN(c.jobs)
				a := newAPI(3, time.Minute)
				config := worker.Config{Handler: a.handle}
				if c.store {
					config.Store = memory.New()
				}
				for range c.workers {
					r.start(config)
				}
				r.wantShare(a, c.jobs, 0.8)
				wantAtMost(t, "calls", r.totalRuns(), 30*c.jobs)
			})
		})
	}
}

func TestLimitFollowsCapacityDownAndUp(t *testing.T) {
	skipIfShort(t)
	for _, takes := range []time.Duration{200 * time.Millisecond, 20 * time.Second} {
		withRig(t, three, func(t *testing.T, r *rig) {
			r.SendN(min(15_000, int(400*time.Second/takes)*50))
			a := newAPI(50, takes)
			p := r.start(worker.Config{Concurrency: 100, Handler: a.handle})
			time.Sleep(10*time.Second + 2*takes)
			a.capacity.Store(5)
			time.Sleep(30*time.Second + 2*takes)
			wantAtMost(t, "limit", p.Status().Limit, 10)
			a.capacity.Store(50)
			rose := time.Now()
			r.await(30*time.Second, "back to 0.8 of capacity", func() bool { return a.inUse.Load() >= 40 })
			t.Logf("back after %v", time.Since(rose))
			r.awaitEmpty(20 * time.Minute)
			want(t, "dead letters", r.DLQ.Len(), 0)
		})
	}
}

func TestCallsPerMinuteLimitDeadLettersNothing(t *testing.T) {
	skipIfShort(t)
	for _, c := range []struct {
		perMinute, jobs   int
		takes, retryAfter time.Duration
	}{{3, 200, time.Second, 0}, {3, 200, time.Second, 20 * time.Second}, {600, 1000, 10 * time.Millisecond, 0}, {20, 300, 30 * time.Second, 0}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			withRig(t, fewHeartbeats, func(t *testing.T, r *rig) {
				r.SendN(c.jobs)
				tokens := rate.NewLimiter(rate.Limit(c.perMinute)/60, 3)
				r.start(worker.Config{Concurrency: 50, Handler: func(ctx context.Context, _ *worker.Message) error {
					if !tokens.Allow() {
						return worker.Throttled(errBusy, c.retryAfter)
					}
					return toil(ctx, c.takes)
				}})
				ideal := time.Duration(c.jobs) * time.Minute / time.Duration(c.perMinute)
				r.awaitEmpty(ideal * 11 / 10)
				t.Logf("%.2f of the rate, %d calls, %d outages", float64(ideal)/float64(r.elapsed()), r.totalRuns(), len(r.eventsOf(worker.EventBreakerOpened)))
				wantAtMost(t, "refused calls", r.totalRuns()-c.jobs, c.jobs)
				want(t, "dead letters", r.DLQ.Len(), 0)
			})
		})
	}
}

func TestRandomRefusalsDoNotWearTheLimitDown(t *testing.T) {
	for takes, within := range map[time.Duration]time.Duration{10 * time.Millisecond: 30 * time.Second, time.Second: 80 * time.Second} {
		withRig(t, three, func(t *testing.T, r *rig) {
			r.SendN(1000)
			r.start(worker.Config{Concurrency: 20, Handler: func(ctx context.Context, _ *worker.Message) error {
				if rand.IntN(10) < 3 {
					time.Sleep(10 * time.Millisecond)
					return errRefused
				}
				return toil(ctx, takes)
			}})
			r.awaitEmpty(within)
			t.Logf("jobs of %v are done after %v", takes, r.elapsed())
			want(t, "dead letters", r.DLQ.Len(), 0)
		})
	}
}

func TestConcurrencyFallsWhenCallsTimeOutUnderLoad(t *testing.T) {
	withRig(t, three, func(t *testing.T, r *rig) {
		r.SendN(1000)
		turns := make(chan struct{}, 3) // the rest queue up
		p := r.start(worker.Config{Concurrency: 100, Timeout: 5 * time.Second, Handler: func(ctx context.Context, _ *worker.Message) error {
			select {
			case turns <- struct{}{}:
				defer func() { <-turns }()
				return toil(ctx, time.Second)
			case <-ctx.Done():
				return ctx.Err()
			}
		}})
		time.Sleep(time.Minute)
		wantAtMost(t, "limit", p.Status().Limit, 20)
		r.awaitEmpty(10 * time.Minute)
		t.Logf("done after %v, with %d timeouts", r.elapsed(), len(r.eventsOf(worker.EventFailed)))
		want(t, "dead letters", r.DLQ.Len(), 0)
	})
}

func TestQuietQueueOutlastsRefusals(t *testing.T) {
	for _, name := range []string{"jobs", "jobs.fifo"} {
		for _, outage := range []time.Duration{20 * time.Second, 10 * time.Minute, 40 * time.Minute} {
			withRig(t, queueShape{name: name, maxReceives: 3}, func(t *testing.T, r *rig) {
				for _, body := range []string{"a", "b", "c"} {
					r.SendMessages(emulator.Message{Body: body, GroupID: map[string]string{"jobs.fifo": "g"}[name]})
				}
				r.start(worker.Config{Handler: r.outUntil(outage, errRefused)})
				r.awaitEmpty(outage + 35*time.Second)
				want(t, "dead letters", r.DLQ.Len(), 0)
				if name == "jobs.fifo" {
					wantAtLeast(t, "first run of b", r.runsOf("b")[0], slices.Max(r.runsOf("a")))
					wantAtLeast(t, "first run of c", r.runsOf("c")[0], slices.Max(r.runsOf("b")))
				}
			})
		}
	}
}

func TestOutageOfRefusalsOpensTheBreakerAndHidesLittle(t *testing.T) {
	withRig(t, fewHeartbeats, func(t *testing.T, r *rig) {
		r.SendN(2000)
		p := r.start(worker.Config{Handler: r.outUntil(40*time.Minute, errRefused)})
		time.Sleep(14 * time.Minute)
		want(t, "status", p.Status().WhyNotReady, "the circuit breaker is open: http-503")
		wantAtMost(t, "hidden", r.Stats().InFlight, 10+100+10)
		r.awaitEmpty(28 * time.Minute)
		want(t, "dead letters", r.DLQ.Len(), 0)
	})
}

func TestMessageThatIsAlwaysRefusedIsDeadLetteredWithItsCause(t *testing.T) {
	for _, takes := range []time.Duration{10 * time.Millisecond, time.Minute} {
		withRig(t, three, func(t *testing.T, r *rig) {
			r.Send("bad")
			r.start(worker.Config{Handler: func(ctx context.Context, m *worker.Message) error {
				if is(m, "bad") {
					return errRefused
				}
				return toil(ctx, takes)
			}})
			for r.DLQ.Len() == 0 && r.elapsed() < time.Hour {
				r.Send("good")
				time.Sleep(20 * time.Second)
			}
			wantAtLeast(t, "time to the dead-letter queue", r.elapsed(), 15*time.Minute)
			wantAtMost(t, "time to the dead-letter queue", r.elapsed(), 20*time.Minute)
			failures := r.eventsOf(worker.EventFailed)
			last := failures[len(failures)-1]
			want(t, "last failure", fmt.Sprint(last.Phase, " ", last.Class, " ", last.Cause), "final transient http-503")
		})
	}
}

func TestRefusedMessageWaitsAsLongAsItWasAsked(t *testing.T) {
	for _, delay := range []time.Duration{45 * time.Second, time.Hour} {
		withRig(t, queueShape{maxReceives: 1}, func(t *testing.T, r *rig) {
			r.Send("m")
			r.start(worker.Config{Handler: r.outUntil(time.Second, worker.Throttled(errBusy, delay))})
			r.awaitEmpty(delay + 2*time.Second)
			want(t, "dead letters", r.DLQ.Len(), 0)
			wantAtLeast(t, "second run", r.runsOf("m")[1], delay)
		})
	}
}

type statusError int

func (e statusError) Error() string       { return "status " + strconv.Itoa(int(e)) }
func (e statusError) HTTPStatusCode() int { return int(e) }

func TestOnlyRefusalsSpareTheReceive(t *testing.T) {
	for name, c := range map[string]struct {
		err      error
		disabled bool
		dead     int
	}{
		"429":                   {err: fmt.Errorf("ask the model: %w", statusError(429))},
		"503":                   {err: statusError(503)},
		"500":                   {err: statusError(500), dead: 1},
		"RetryAfter":            {err: worker.RetryAfter(statusError(429), time.Second), dead: 1},
		"throttling turned off": {err: errRefused, disabled: true, dead: 1},
	} {
		withRig(t, queueShape{maxReceives: 1}, func(t *testing.T, r *rig) {
			r.byCount = true
			r.Send("m")
			r.start(worker.Config{Handler: r.outUntil(10*time.Second, c.err), Throttle: worker.Throttle{Disabled: c.disabled}})
			r.awaitEmpty(time.Minute)
			want(t, "dead letters after "+name, r.DLQ.Len(), c.dead)
		})
	}
}
