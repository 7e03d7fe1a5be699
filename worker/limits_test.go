package worker_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/store/memory"
)

// provider allows so much a minute, by a bucket that refills evenly.
type provider struct {
	perMinute, holds float64
	takes            time.Duration

	mu      sync.Mutex
	began   time.Time
	at      time.Time
	debt    float64
	refused int
	served  []served
}

type served struct {
	at   time.Duration
	cost float64
	by   string
}

func newProvider(perMinute, holds float64, takes time.Duration) *provider {
	return &provider{perMinute: perMinute, holds: holds, takes: takes, began: time.Now(), at: time.Now()}
}

func (p *provider) call(ctx context.Context, by string, cost float64) error {
	p.mu.Lock()
	p.debt, p.at = max(0, p.debt-time.Since(p.at).Minutes()*p.perMinute), time.Now()
	if p.debt+cost > p.holds {
		defer p.mu.Unlock()
		p.refused++
		return worker.Throttled(errors.New("answered 429"), 0)
	}
	p.debt += cost
	p.served = append(p.served, served{time.Since(p.began), cost, by})
	p.mu.Unlock()
	return toil(ctx, p.takes)
}

// part is what it served in a span, of what it allows in one. An empty name means everyone.
func (p *provider) part(by string, from, to time.Duration) (part float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.served {
		if s.at >= from && s.at < to && (by == "" || by == s.by) {
			part += s.cost / (p.perMinute * (to - from).Minutes())
		}
	}
	return part
}

func (p *provider) busiestMinute(from, to time.Duration) (most float64) {
	for at := from; at+time.Minute <= to; at += time.Second {
		most = max(most, p.part("", at, at+time.Minute))
	}
	return most
}

func (p *provider) refusalsForEachSuccess() float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return float64(p.refused) / float64(len(p.served))
}

func wantBetween(t *testing.T, what string, got, low, high float64) {
	t.Helper()
	t.Logf("%s: %.4g", what, got)
	if !(got >= low && got <= high) {
		t.Errorf("%s = %.4g, want %v to %v", what, got, low, high)
	}
}

// farStore answers in 4 ms, so that workers can conflict as they do on DynamoDB.
func farStore() worker.Store {
	return watchedStore{memory.New(), func(ctx context.Context) error { return toil(ctx, 4*time.Millisecond) }}
}

func bodyAsCost(m *worker.Message) (float64, error) { return strconv.ParseFloat(string(m.Body), 64) }

var tokenLimit = worker.Limit{Name: "tokens", Rate: 200_000, Period: time.Minute, Cost: bodyAsCost}

// spendTokens runs workers on two queues for ten minutes, on jobs from 500 tokens to largest.
func spendTokens(t *testing.T, r *rig, workers int, largest, underestimate float64) *provider {
	queues := []*emulatortest.Queue{r.Queue, r.env.Queue("other", emulatortest.QueueOptions{MaxReceives: 1})}
	random := rand.New(rand.NewPCG(uint64(workers), 0))
	for i := range 600 {
		queues[i%2].Send(fmt.Sprint((500 + (largest-500)*random.Float64()) / underestimate))
	}
	store, p := farStore(), newProvider(200_000, 200_000, 8*time.Second)
	for i := range workers {
		r.start(worker.Config{QueueURL: queues[i%2].URL, Store: store, Limits: []worker.Limit{tokenLimit}, Handler: func(ctx context.Context, m *worker.Message) error {
			estimate, _ := bodyAsCost(m)
			err := p.call(ctx, "", estimate*underestimate)
			if err == nil && underestimate != 1 {
				worker.ReportCost(ctx, estimate*underestimate)
			}
			return err
		}})
	}
	time.Sleep(10 * time.Minute)
	want(t, "dead letters", queues[0].DLQ.Len()+queues[1].DLQ.Len(), 0)
	want(t, "renewals", len(r.eventsOf(worker.EventRenewed)), 0)
	want(t, "reports of being stuck", len(r.eventsOf(worker.EventStuck)), 0)
	return p
}

func TestWorkersOnTwoQueuesShareOneBudgetOfTokens(t *testing.T) {
	skipIfShort(t)
	for _, workers := range []int{1, 3, 20} {
		t.Run(fmt.Sprint(workers), func(t *testing.T) {
			withRig(t, queueShape{maxReceives: 1}, func(t *testing.T, r *rig) {
				p := spendTokens(t, r, workers, 20_000, 1)
				wantBetween(t, "ten minutes", p.part("", 0, 10*time.Minute), 0.9, 1.02)
				wantBetween(t, "the busiest minute", p.busiestMinute(0, 10*time.Minute), 0.9, 1.2)
				wantBetween(t, "refusals for each success", p.refusalsForEachSuccess(), 0, 0.01)
			})
		})
	}
}

func TestReportedCostsCorrectEstimatesOfAThird(t *testing.T) {
	withRig(t, queueShape{maxReceives: 1}, func(t *testing.T, r *rig) {
		p := spendTokens(t, r, 4, 15_000, 3)
		wantBetween(t, "the busiest minute after the first", p.busiestMinute(time.Minute, 10*time.Minute), 0.9, 1.1)
		wantBetween(t, "ten minutes", p.part("", 0, 10*time.Minute), 0.9, 1.02)
	})
}

func TestAThousandJobsASecondNeedFewStoreCalls(t *testing.T) {
	skipIfShort(t)
	withRig(t, queueShape{}, func(t *testing.T, r *rig) {
		const warmUp, seconds = 5, 10
		store := &countingStore{Store: farStore()}
		r.SendN(1000 * (warmUp + seconds + 1))
		for range 20 {
			r.start(worker.Config{Store: store, Limits: []worker.Limit{{Name: "calls", Rate: 1000}}, Handler: takes(20 * time.Millisecond)})
		}
		time.Sleep(warmUp * time.Second)
		early := r.totalRuns()
		store.loads.Store(0)
		store.writes.Store(0)
		time.Sleep(seconds * time.Second)
		jobs := float64(r.totalRuns() - early)
		wantBetween(t, "jobs a second", jobs/seconds, 900, 1050)
		wantBetween(t, "store calls a job, the board's included", float64(store.loads.Load()+store.writes.Load())/jobs, 0, 0.05)
	})
}

func TestABusyTenantKeepsToItsTwoSlotsAndHoldsUpNoOther(t *testing.T) {
	for name, fair := range map[string]bool{"with fair queues": true, "without": false} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				env := emulatortest.Start(t, emulator.Options{Latency: roundTrip, FairQueues: fair})
				r := &rig{Queue: env.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 5}), t: t, env: env, began: time.Now(), runs: map[string][]time.Duration{}}
				busyTenant(t, r)
			})
		})
	}
}

func busyTenant(t *testing.T, r *rig) {
	r.SendN(2000, "busy")
	r.SendN(100, strings.Split("abcdefghij", "")...)
	var mu sync.Mutex
	var most, busy, others int
	var othersDone time.Duration
	running, store := map[string]int{}, farStore()
	count := func(tenant string, change int) {
		mu.Lock()
		defer mu.Unlock()
		running[tenant] += change
		most = max(most, running[tenant])
		if change < 0 && tenant == "busy" {
			busy++
		} else if change < 0 {
			others, othersDone = others+1, r.elapsed()
		}
	}
	for range 3 {
		r.start(worker.Config{Store: store, Limits: []worker.Limit{{Name: "each-tenant", Concurrency: 2, PerPartition: true}}, Handler: func(ctx context.Context, m *worker.Message) error {
			count(m.GroupID, 1)
			defer count(m.GroupID, -1)
			return toil(ctx, time.Second)
		}})
	}
	time.Sleep(time.Minute)
	mu.Lock()
	defer mu.Unlock()
	want(t, "the most of one tenant at once", most, 2)
	want(t, "jobs of the others", others, 100)
	want(t, "dead letters", r.DLQ.Len(), 0)
	wantBetween(t, "the part of the two in use", float64(busy)/120, 0.8, 1)
	wantBetween(t, "seconds until the others are done", othersDone.Seconds(), 0, 15)
}

func TestAnUnknownLimitOfCallsAMinuteIsFound(t *testing.T) {
	skipIfShort(t)
	for _, c := range []struct {
		workers          int
		perMinute, holds float64
		takes            time.Duration
	}{{1, 60, 60, 2 * time.Second}, {1, 20, 1, time.Second}, {3, 300, 300, time.Second}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			withRig(t, queueShape{}, func(t *testing.T, r *rig) {
				p := newProvider(c.perMinute, c.holds, c.takes)
				r.SendN(int(12 * c.perMinute))
				for range c.workers {
					r.start(worker.Config{Handler: func(ctx context.Context, _ *worker.Message) error { return p.call(ctx, "", 1) }})
				}
				time.Sleep(10 * time.Minute)
				wantBetween(t, "refusals for each success", p.refusalsForEachSuccess(), 0, 0.999)
				wantBetween(t, "the part of its limit", p.part("", time.Minute, 10*time.Minute), 0.8, 1.2)
				want(t, "dead letters", r.DLQ.Len(), 0)
			})
		})
	}
}

func TestALimitThatWasFoundIsFoundAgainWhenItRises(t *testing.T) {
	withRig(t, queueShape{}, func(t *testing.T, r *rig) {
		p := newProvider(15, 5, time.Second)
		r.SendN(700)
		r.start(worker.Config{Handler: func(ctx context.Context, _ *worker.Message) error { return p.call(ctx, "", 1) }})
		time.Sleep(5 * time.Minute)
		p.mu.Lock()
		p.perMinute = 120
		p.mu.Unlock()
		time.Sleep(4 * time.Minute)
		wantBetween(t, "the part of its new limit", p.part("", 7*time.Minute, 9*time.Minute), 0.8, 1.2)
	})
}

func TestARateGoesInTurnAmongPartitionsWhateverTheirCosts(t *testing.T) {
	withRig(t, queueShape{}, func(t *testing.T, r *rig) {
		for range 100 {
			r.SendMessages(emulator.Message{Body: "500", GroupID: "cheap"}, emulator.Message{Body: "500", GroupID: "cheap"}, emulator.Message{Body: "20000", GroupID: "costly"})
		}
		r.start(worker.Config{Store: farStore(), Limits: []worker.Limit{tokenLimit}, Handler: takes(time.Second)})
		time.Sleep(time.Minute)
		wantBetween(t, "runs of the costly tenant", float64(len(r.runsOf("20000"))), 9, 11)
		wantBetween(t, "runs of the cheap tenant", float64(len(r.runsOf("500"))), 9, 20)
	})
}

func TestASlowStoreDoesNotMakeAWorkerHoardPartitions(t *testing.T) {
	withRig(t, queueShape{}, func(t *testing.T, r *rig) {
		for i := range 100 {
			r.SendN(1, strconv.Itoa(i))
		}
		slow := watchedStore{memory.New(), func(ctx context.Context) error { return toil(ctx, time.Second) }}
		r.start(worker.Config{Concurrency: 2, Store: slow, Limits: []worker.Limit{{Name: "a", Concurrency: 1, PerPartition: true}}, Handler: takes(10 * time.Second)})
		time.Sleep(time.Minute)
		wantAtMost(t, "messages in hand", r.Stats().InFlight, 4)
		wantAtLeast(t, "runs", r.totalRuns(), 8)
	})
}

func TestDuplicatesThatWaitOrAreSkippedUseUpNoBudget(t *testing.T) {
	withRig(t, queueShape{}, func(t *testing.T, r *rig) {
		config := keyed(farStore(), func(ctx context.Context, m *worker.Message) error {
			if is(m, "slow") {
				return toil(ctx, 90*time.Second)
			}
			return nil
		})
		config.Limits = []worker.Limit{{Name: "calls", Rate: 30, Period: time.Minute}}
		r.sendMany(6, "slow twin")
		r.sendMany(100, "other")
		r.start(config)
		time.Sleep(2 * time.Minute)
		wantBetween(t, "runs", float64(r.totalRuns()), 57, 62)
	})
}

func TestDeploymentsCostMessagesThatWaitForALimitNothing(t *testing.T) {
	withRig(t, queueShape{maxReceives: 2}, func(t *testing.T, r *rig) {
		r.SendN(300, "busy")
		config := worker.Config{Store: farStore(), Limits: []worker.Limit{{Name: "a", Concurrency: 2, PerPartition: true}}, Handler: takes(2 * time.Second)}
		for range 4 {
			p := r.start(config)
			time.Sleep(15 * time.Second)
			want(t, "Run", p.stop(), nil)
			want(t, "messages left in flight", r.Stats().InFlight, 0)
		}
		r.start(config)
		r.awaitEmpty(10 * time.Minute)
		want(t, "dead letters", r.DLQ.Len(), 0)
		want(t, "runs", r.totalRuns(), 300)
	})
}

func TestWorkGoesOnAtTheLastShareWhileTheStoreIsDown(t *testing.T) {
	withRig(t, queueShape{}, func(t *testing.T, r *rig) {
		store := watchedStore{memory.New(), func(context.Context) error {
			if r.elapsed() > 30*time.Second {
				return errors.New("no route to postgres://app:hush@db")
			}
			return nil
		}}
		r.SendN(200)
		for range 3 {
			r.start(worker.Config{Store: store, Limits: []worker.Limit{{Name: "calls", Rate: 60, Period: time.Minute}}})
		}
		time.Sleep(150 * time.Second)
		wantBetween(t, "runs", float64(r.totalRuns()), 145, 157)
		want(t, "lines about it", r.logged("keeps to its last share"), 3)
		want(t, "lines with the password", r.logged("hush"), 0)
	})
}

func TestStatusAndTheBoardShowALimitsUse(t *testing.T) {
	withRig(t, queueShape{}, func(t *testing.T, r *rig) {
		store := memory.New()
		r.SendN(200)
		config := worker.Config{Store: store, Limits: []worker.Limit{{Name: "calls", Rate: 60, Period: time.Minute}}}
		one := r.start(config)
		r.start(config)
		time.Sleep(90 * time.Second)
		fleet, err := board.On(store, emulator.Account+"/jobs").Fleet(t.Context())
		if err != nil || len(fleet.Limits) != 1 || !fleet.Limits[0].Waiting {
			t.Fatalf("the board has %+v, %v", fleet.Limits, err)
		}
		wantBetween(t, "the fleet's use", fleet.Limits[0].Used, 56, 64)
		wantBetween(t, "one worker's use", one.Status().Limits[0].Used, 26, 34)
	})
}

func TestABadCostFailsThatMessageAlone(t *testing.T) {
	withRig(t, queueShape{}, func(t *testing.T, r *rig) {
		store, limit := memory.New(), tokenLimit
		limit.Cost = func(m *worker.Message) (float64, error) {
			if is(m, "panic") {
				panic("oops")
			}
			return bodyAsCost(m)
		}
		bad := r.Send("none", "-1", "NaN", "Inf", "1e12", "2000001", "panic", "x", "y", "z")
		r.Send("0", "1000", "250000", "7")
		r.start(worker.Config{Store: store, Limits: []worker.Limit{limit}, Handler: func(ctx context.Context, _ *worker.Message) error {
			worker.ReportCost(ctx, 1e15)
			return nil
		}})
		r.awaitEmpty(90 * time.Second)
		want(t, "runs", r.totalRuns(), 4)
		want(t, "dead letters", r.DLQ.Len(), len(bad))
		for _, id := range bad {
			last := storedRecord(t, store, id).Last()
			want(t, "the cause", last.Cause, "invalid-cost")
			want(t, "the limit is named", strings.Contains(last.Error, "the limit tokens"), true)
		}
		tried := worker.Try(t.Context(), worker.Config{Limits: []worker.Limit{limit}, Handler: takes(0)}, worker.Message{Body: []byte("none")})
		want(t, "the class of a try", worker.ClassOf(t.Context(), tried), worker.ClassPermanent)
		want(t, "warnings of the reports", r.logged("a cost far beyond its limit"), 1)
	})
}

func TestALimitThatMakesNoSenseIsRefused(t *testing.T) {
	for advice, limits := range map[string][]worker.Limit{
		"its Name must be":        {{Rate: 1}},
		"either Rate or":          {{Name: "a", Rate: 1, Concurrency: 1}},
		"Rate is NaN":             {{Name: "a", Rate: math.NaN()}},
		"Period is 1ms":           {{Name: "a", Rate: 1, Period: time.Millisecond}},
		"Concurrency counts jobs": {{Name: "a", Concurrency: 1, Cost: bodyAsCost}},
		"given twice":             {{Name: "a", Rate: 1}, {Name: "a", Concurrency: 1}},
		"without a Store":         {tokenLimit},
	} {
		withRig(t, queueShape{}, func(t *testing.T, r *rig) {
			if _, err := worker.New(r.env.SQS, worker.Config{QueueURL: r.URL, Handler: takes(0), Limits: limits}); !strings.Contains(fmt.Sprint(err), advice) {
				t.Errorf("got %v, want %s", err, advice)
			}
		})
	}
}
