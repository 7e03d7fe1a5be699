package notify

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/store/memory"
)

// fleet is workers that share a store, on virtual time, with what they have posted.
type fleet struct {
	worker.Store
	t       *testing.T
	workers []*watcher
	stop    chan struct{}
	running sync.WaitGroup
	backlog atomic.Int64
	down    atomic.Bool // the store
	mu      sync.Mutex
	posted  []notice
	status  worker.Status
}

func (f *fleet) Load(ctx context.Context, keys ...string) (map[string]worker.Item, error) {
	if f.down.Load() || len(keys) > 1 {
		return nil, errors.New("refused")
	}
	return f.Store.Load(ctx, keys...)
}

func fleetTest(t *testing.T, size int, test func(*fleet)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fleet{Store: memory.New(), t: t, stop: make(chan struct{}), status: worker.Status{StuckFor: time.Hour, PartitionsDown: 1, InFlight: 1}}
		f.backlog.Store(1200)
		f.deploy(size)
		defer f.deploy(0)
		test(f)
	})
}

// deploy replaces every worker.
func (f *fleet) deploy(size int) {
	close(f.stop)
	f.running.Wait()
	f.workers, f.stop = nil, make(chan struct{})
	route := Route{Board: board.On(f, "1/jobs"), Backlog: func(context.Context) int { return int(f.backlog.Load()) }, Status: func() worker.Status {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.status
	}}
	for range size {
		f.workers = append(f.workers, newWatcher(jobs, route, func(n notice) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.posted = append(f.posted, n)
		}))
	}
	for _, w := range f.workers {
		f.running.Go(func() { w.run(f.t.Context(), f.stop) })
	}
}

func (f *fleet) emit(e worker.Event) {
	for _, w := range f.workers {
		e.Time = time.Now()
		w.observe(e)
	}
}

// after waits, and gives the text of what was posted since the last call, which must be of these kinds.
func (f *fleet) after(wait time.Duration, kinds ...kind) (text string) {
	f.t.Helper()
	time.Sleep(wait + 2*time.Second)
	f.mu.Lock()
	defer f.mu.Unlock()
	got := []kind{}
	for _, n := range f.posted {
		got, text = append(got, n.Kind), text+plainLayout(n.Title, n.details(), n.Next)+"\n"
	}
	if f.posted = nil; fmt.Sprint(got) != fmt.Sprint(kinds) {
		f.t.Fatalf("posted %v, want %v:\n%s", got, kinds, text)
	}
	return text
}

func (f *fleet) wantIn(text string, parts ...string) {
	f.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

var (
	opened = worker.Event{Kind: worker.EventBreakerOpened, Cause: "http-503"}
	closed = worker.Event{Kind: worker.EventBreakerClosed}
)

func stuck(partition string) worker.Event {
	return worker.Event{Kind: worker.EventStuck, Partition: partition, Cause: "http-503", Duration: stuckAfter, Waiting: 7}
}

func TestAFleetTellsOfAnOutageOnceThenHourlyAndAtItsEnd(t *testing.T) {
	fleetTest(t, 8, func(f *fleet) {
		f.emit(worker.Event{Kind: worker.EventPartitionDown, Partition: "acme", Cause: "http-503"})
		f.after(3 * time.Second)
		f.emit(opened)
		f.wantIn(f.after(0, kindBreakerOpened), "the handler is failing", "Cause: http-503", "Waiting: 1,200 messages", "Since: 2000-01-01T00:00:05Z", "Next: sqsward status")
		f.after(stuckAfter)
		for hour := range 3 {
			f.emit(stuck(""))
			f.wantIn(f.after(time.Hour, kindStuck), fmt.Sprintf("no success for %dh", hour+1))
		}
		f.emit(closed)
		f.emit(worker.Event{Kind: worker.EventRecovered})
		f.wantIn(f.after(0, kindRecovered), "the outage is over after 3h")
		f.after(3 * time.Hour)
	})
}

func TestADeploymentRepeatsNoNoticeAndCanEndAnOutage(t *testing.T) {
	fleetTest(t, 3, func(f *fleet) {
		f.emit(opened)
		f.after(20*time.Minute, kindBreakerOpened)
		f.deploy(3)
		f.after(10 * time.Minute) // nothing has succeeded
		f.emit(opened)
		f.after(10 * time.Minute)
		f.deploy(3)
		f.emit(worker.Event{Kind: worker.EventSucceeded})
		f.after(4*time.Minute, kindBreakerClosed)
	})
}

func TestAnOpenBreakerWithNothingToTryDoesNotProlongAnOutage(t *testing.T) {
	fleetTest(t, 2, func(f *fleet) {
		f.emit(opened)
		f.after(3*time.Minute, kindBreakerOpened)
		f.workers[0].observe(happened(worker.EventBreakerClosed)) // and it empties the queue
		f.mu.Lock()
		f.status = worker.Status{}
		f.mu.Unlock()
		f.after(6*time.Minute, kindBreakerClosed)
		f.after(3 * time.Hour)
	})
}

func TestOneSickWorkerDoesNotHideALaterOutageOfAll(t *testing.T) {
	fleetTest(t, 3, func(f *fleet) {
		f.workers[0].observe(happened(worker.EventBreakerOpened))
		f.after(20*time.Minute, kindBreakerOpened)
		for _, w := range f.workers[1:] {
			w.observe(happened(worker.EventSucceeded))
		}
		f.after(5 * time.Minute)
		f.emit(opened)
		f.after(0, kindBreakerOpened)
	})
}

func TestAFlappingBreakerIsToldOnceAndALastingOutageAlways(t *testing.T) {
	fleetTest(t, 1, func(f *fleet) {
		for range 20 {
			f.emit(opened)
			time.Sleep(time.Second)
			f.emit(closed)
			time.Sleep(time.Second)
		}
		f.emit(opened)
		f.after(0, kindBreakerOpened, kindBreakerClosed)
		f.after(outageSpacing, kindBreakerOpened)
	})
}

func TestPartitionsThatFailAlikeAreToldOnceUntilTheyAreStuck(t *testing.T) {
	fleetTest(t, 3, func(f *fleet) {
		for _, tenant := range []string{"acme", "globex"} {
			f.emit(worker.Event{Kind: worker.EventPartitionDown, Cause: "http-503", Partition: tenant})
		}
		f.wantIn(f.after(stuckAfter, kindPartitionDown), "Partition: acme\nCause: http-503\n")
		f.emit(stuck("acme"))
		f.emit(stuck("globex"))
		f.wantIn(f.after(0, kindStuck), "Partition: globex")
		f.emit(worker.Event{Kind: worker.EventBlocked, Partition: "acme", Advice: "add credit", Waiting: 7})
		f.wantIn(f.after(time.Minute, kindBlocked), "To do: add credit", "Waiting: 21 messages")

		f.mu.Lock()
		f.status = worker.Status{} // their messages have gone to the dead-letter queue
		f.mu.Unlock()
		f.after(2 * time.Hour)
		f.emit(worker.Event{Kind: worker.EventSucceeded})
		f.after(time.Minute, kindRecovered, kindRecovered)
	})
}

func TestWithoutTheStoreEachWorkerTellsAndNoneRepeatsOnceItIsBack(t *testing.T) {
	fleetTest(t, 2, func(f *fleet) {
		f.down.Store(true)
		f.emit(opened)
		f.after(20*time.Minute, kindBreakerOpened, kindBreakerOpened)
		f.down.Store(false)
		f.after(20 * time.Minute)
		f.emit(closed)
		f.after(0, kindBreakerClosed)
	})
}

// This is format 1, as workers have stored it. Never change it.
const incidentsFormat1 = `{"version":1,"by_partition":{"acme":{"kind":"stuck","cause":"http-429","since":"1999-12-31T23:00:00Z",` +
	`"told":"1999-12-31T23:05:00Z","teller":"T","witnesses":{"W":{"at":946684800,"waiting":4}},"seen":"2000-01-01T00:00:00Z"}}}`

func TestStoredIncidentsOpen(t *testing.T) {
	fleetTest(t, 1, func(f *fleet) {
		if _, err := f.Swap(f.t.Context(), "board/1/jobs/incidents@eu-west-1", "", worker.Item{Value: []byte(incidentsFormat1), Revision: "r", Expires: time.Now().Add(time.Hour)}); err != nil {
			f.t.Fatal(err)
		}
		f.emit(worker.Event{Kind: worker.EventSucceeded})
		f.after(2 * time.Minute) // its witness may be live
		f.wantIn(f.after(time.Minute, kindRecovered), "after 1h3m", "Partition: acme", "Cause: http-429")
	})
}

func TestWorkersThatCannotTakeMessagesAreStuckOnlyWhileMessagesWait(t *testing.T) {
	for why, status := range map[string]worker.Status{
		"waiting for the handler's endpoint": {Breaker: worker.BreakerOpen},
		"polls fail":                         {WhyStalled: "polls fail"},
	} {
		fleetTest(t, 3, func(f *fleet) {
			become := func(s worker.Status) {
				f.mu.Lock()
				defer f.mu.Unlock()
				f.status = s
			}
			become(worker.Status{Breaker: worker.BreakerOpen, WhyNotReady: "paused"})
			f.after(time.Hour)
			status.WhyNotReady = why
			f.backlog.Store(0)
			become(status)
			f.after(time.Hour)
			f.backlog.Store(3)
			f.after(stuckAfter)
			f.wantIn(f.after(reviewInterval, kindStuck), "no success for 5m", "Waiting: 3 messages", why)
			f.after(remindAfter, kindStuck)
			become(worker.Status{})
			f.after(10 * time.Minute) // it is not over until a message succeeds
			f.emit(worker.Event{Kind: worker.EventSucceeded})
			f.after(reviewInterval, kindRecovered)
		})
	}
}

func TestAPartitionIsNotBlamedForTheOutageThatHasJustEnded(t *testing.T) {
	fleetTest(t, 2, func(f *fleet) {
		f.emit(opened)
		f.after(12*time.Minute, kindBreakerOpened)
		f.emit(closed)
		f.emit(stuck("slow"))
		f.emit(stuck("broken"))
		f.after(time.Second, kindBreakerClosed)
		f.emit(worker.Event{Kind: worker.EventRecovered, Partition: "slow"})
		f.after(stuckAfter - reviewInterval)
		f.wantIn(f.after(2*reviewInterval, kindStuck), "Partition: broken")
	})
}

func TestAnOutageInOneRegionDoesNotHideOneInAnother(t *testing.T) {
	fleetTest(t, 2, func(f *fleet) {
		synctest.Wait()
		f.workers[1].source.Region = "us-east-1"
		f.emit(opened)
		f.after(time.Second, kindBreakerOpened, kindBreakerOpened)
	})
}
