package notify

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/worker"
)

const (
	reviewInterval = time.Minute
	reviewTimeout  = 5 * time.Second
	incidentsLife  = 24 * time.Hour
	// stuckAfter is when a worker's status begins to show what is blocked.
	stuckAfter = 5 * time.Minute
)

// watcher turns one worker's outages into the notices of its fleet. It reviews them
// at each change and once a minute, with one read and at most one write.
type watcher struct {
	source Source
	route  Route
	post   func(notice)
	id     string
	news   chan struct{} // since the last review

	mu                sync.Mutex
	down, stuck       map[string]worker.Event // by partition
	succeeded, failed time.Time
	resumed           time.Time // when the whole handler last came back

	// Only run uses these.
	idleSince time.Time // since when the worker has been unable to take the messages that wait
	known     incidents // stands in for a store that is absent or failing
	alone     incidents // those, until the store has heard of them
}

func newWatcher(source Source, route Route, post func(notice)) *watcher {
	return &watcher{
		source: source, route: route, post: post, id: rand.Text()[:8], news: make(chan struct{}, 1),
		down: map[string]worker.Event{}, stuck: map[string]worker.Event{}, known: incidents{ByPartition: map[string]incident{}},
	}
}

// run reviews until stop is closed, and then once more if something has just happened.
func (w *watcher) run(ctx context.Context, stop <-chan struct{}) {
	for {
		select {
		case <-w.news:
		case <-time.After(reviewInterval):
		case <-stop:
			if len(w.news) == 0 {
				return
			}
			<-w.news
		}
		w.tell(ctx)
	}
}

func (w *watcher) observe(e worker.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch e.Kind {
	case worker.EventSucceeded:
		w.succeeded = e.Time
		return
	case worker.EventFailed:
		w.failed = e.Time
		return
	case worker.EventPartitionDown: // the next review is soon enough, however many there are
		w.down[e.Partition], w.failed = e, e.Time
		return
	case worker.EventPartitionUp:
		delete(w.down, e.Partition)
		return
	case worker.EventBreakerOpened:
		w.down[""], w.failed = e, e.Time
	case worker.EventBreakerClosed:
		delete(w.down, "")
		w.succeeded, w.resumed = e.Time, e.Time
	case worker.EventStuck, worker.EventBlocked:
		w.stuck[e.Partition], w.failed = e, e.Time
	case worker.EventRecovered:
		delete(w.stuck, e.Partition)
		if w.succeeded = e.Time; e.Partition == "" {
			w.resumed = e.Time
		}
	default:
		return
	}
	signal(w.news)
}

// look also forgets trouble that ended with no success, as when its messages left.
func (w *watcher) look(status worker.Status) outlook {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(w.stuck, func(_ string, e worker.Event) bool {
		age := now.Sub(e.Time)
		return age > remindAfter+stuckAfter || (status.StuckFor == 0 && age >= reviewInterval && age+e.Duration > stuckAfter+reviewInterval/2)
	})
	maps.DeleteFunc(w.down, func(partition string, e worker.Event) bool {
		return partition != "" && (now.Sub(e.Time) > stuckAfter+2*reviewInterval || (status.PartitionsDown == 0 && now.Sub(e.Time) >= partitionDelay))
	})
	o := outlook{worker: w.id, review: rand.Text()[:8], now: now, succeeded: w.succeeded, failed: w.failed, resumed: w.resumed, troubles: maps.Clone(w.down)}
	maps.Copy(o.troubles, w.stuck)
	if status.InFlight == 0 && now.Sub(w.failed) > stuckAfter+reviewInterval {
		delete(o.troubles, "") // a breaker stays open for as long as there is nothing to try
	}
	if whole, ok := o.troubles[""]; ok {
		whole.Waiting = max(whole.Waiting, status.Held)
		o.troubles[""] = whole
	}
	return o
}

// lookIfIdle adds the trouble of a worker that takes no message, as when it waits for
// its endpoint at the start. It has no failure to tell of, so only the queue shows that messages wait.
func (w *watcher) lookIfIdle(ctx context.Context, status worker.Status, o *outlook) {
	_, told := o.troubles[""]
	// A paused worker gives the pause as its reason, and is not stuck.
	unable := strings.HasPrefix(status.WhyNotReady, "waiting for the handler's endpoint") || status.WhyStalled != ""
	if told || !unable || o.now.Sub(o.succeeded) < reviewInterval {
		w.idleSince = time.Time{}
		return
	}
	w.idleSince = cmp.Or(w.idleSince, o.now)
	// Once it is stuck it stays so, or the notices would follow each rise and fall of the queue.
	if lasted := o.now.Sub(w.idleSince); lasted >= stuckAfter {
		o.failed, o.troubles[""] = o.now, worker.Event{Kind: worker.EventStuck, Time: o.now, Duration: lasted, Cause: "not-ready", Error: status.WhyNotReady}
	} else if w.backlog(ctx) == 0 {
		w.idleSince = time.Time{}
	}
}

func (w *watcher) backlog(ctx context.Context) int {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	return w.route.Backlog(ctx)
}

func (w *watcher) tell(ctx context.Context) {
	status := w.route.Status()
	o := w.look(status)
	w.lookIfIdle(ctx, status, &o)
	w.agree(ctx, o)
	for _, partition := range slices.Sorted(maps.Keys(w.known.ByPartition)) {
		if in := w.known.ByPartition[partition]; in.Teller == o.review {
			w.post(w.describe(ctx, partition, in, o))
		}
	}
}

// agree decides alone if the store fails, since that may be the very outage.
func (w *watcher) agree(ctx context.Context, o outlook) {
	if w.route.Board != nil {
		ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
		defer cancel()
		var agreed incidents
		// Queues of one name in two Regions share a board, but not their outages.
		err := board.Change(ctx, w.route.Board, "incidents@"+w.source.Region, incidentsLife, func(stored *incidents) bool {
			caughtUp := stored.catchUp(w.alone)
			changed := stored.take(o)
			agreed = *stored
			return changed || caughtUp
		})
		if err == nil {
			w.known, w.alone = agreed, incidents{}
			return
		}
	}
	w.known.take(o)
	w.alone = w.known
}

func (w *watcher) describe(ctx context.Context, partition string, in incident, o outlook) notice {
	e, k := o.troubles[partition], in.Kind
	if in.Over {
		k, e = in.ending(), worker.Event{Cause: in.Cause}
	}
	e.Time, e.Partition = o.now, partition
	n := w.source.about(k, e)
	n.Title = w.source.Queue + ": " + outageHeadline(k, partition, o.now.Sub(in.Since))
	n.Since, n.Partition, n.Advice, n.Waiting, n.Next = in.Since, partition, e.Advice, in.waiting(), w.source.command("status")
	if partition == "" && !in.Over {
		n.Waiting = max(n.Waiting, w.backlog(ctx))
	}
	return n
}

func outageHeadline(k kind, partition string, lasted time.Duration) string {
	what, length := "the handler", termtext.Duration(lasted.Round(time.Second))
	if partition != "" {
		what = "one partition"
	}
	switch k {
	case kindBreakerOpened:
		return "outage; the handler is failing, and messages wait until it works"
	case kindPartitionDown:
		return "one partition is failing; its messages wait while the others run"
	case kindStuck:
		return "stuck; " + what + " has had no success for " + length + " while messages wait"
	case kindBlocked:
		return "blocked; " + what + " cannot work until a person acts"
	}
	if partition != "" {
		return "one partition is no longer held up, after " + length
	}
	return "the outage is over after " + length + "; messages succeed again"
}
