package notify

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/worker"
)

// Target is somewhere that notices can be sent. It serves one caller at a time.
type Target interface {
	// Name is the kind of target, and holds no secret.
	Name() string
	// send tries once to deliver as many of notices, from the first, as make one
	// message, and says how many that is. A *temporaryError is worth another try.
	send(ctx context.Context, notices []notice) (int, error)
}

// Notifier sends notices in the background, to each target at its own pace.
type Notifier struct {
	filters  []*filter
	watchers []*watcher
	outboxes []*outbox
	log      *slog.Logger

	ctx      context.Context
	giveUp   context.CancelFunc
	closing  chan struct{}
	watching sync.WaitGroup
}

// Route says who is told about one queue.
type Route struct {
	// Queues that share one of their Targets share its rate limit.
	Targets []Target
	// PermanentRun is how many permanent failures in a row get a notice of their own. Zero is never.
	PermanentRun int
	// Board is where the queue's workers agree on who tells of an outage. It is nil without a store.
	Board *board.Board
	// Status is the worker's, and Backlog counts the queue's messages, or gives zero.
	Status  func() worker.Status
	Backlog func(context.Context) int
}

// New returns a notifier.
func New(log *slog.Logger) *Notifier {
	ctx, giveUp := context.WithCancel(context.Background())
	return &Notifier{log: log, ctx: ctx, giveUp: giveUp, closing: make(chan struct{})}
}

// Watch returns the listener for one queue's events, which never blocks. Call
// it for every queue before Start.
func (n *Notifier) Watch(source Source, route Route) func(worker.Event) {
	for _, target := range route.Targets {
		if !slices.ContainsFunc(n.outboxes, func(o *outbox) bool { return o.target == target }) {
			n.outboxes = append(n.outboxes, &outbox{ctx: n.ctx, target: target, log: n.log.With("target", target.Name()), hurried: make(chan struct{}, 1)})
		}
	}
	outboxes := slices.DeleteFunc(slices.Clone(n.outboxes), func(o *outbox) bool { return !slices.Contains(route.Targets, o.target) })
	post := func(news notice) {
		for _, box := range outboxes {
			box.add(news)
		}
	}
	failures, outages := newFilter(source, route.PermanentRun, post), newWatcher(source, route, post)
	n.filters, n.watchers = append(n.filters, failures), append(n.watchers, outages)
	return func(e worker.Event) {
		failures.observe(e)
		outages.observe(e)
	}
}

// Start begins to watch for outages. Call Close after it.
func (n *Notifier) Start() {
	for _, w := range n.watchers {
		n.watching.Go(func() { w.run(n.ctx, n.closing) })
	}
}

// Hurry is for the start of a drain: digests go now, and so does what is
// waiting to be tried again.
func (n *Notifier) Hurry() {
	for _, s := range n.filters {
		s.sendDigest()
	}
	for _, box := range n.outboxes {
		signal(box.hurried)
	}
}

// Close sends what is left, until ctx ends. Its error says what was not sent.
func (n *Notifier) Close(ctx context.Context) error {
	defer n.giveUp()
	defer context.AfterFunc(ctx, n.giveUp)()
	close(n.closing)
	for _, f := range n.filters {
		f.close()
	}
	n.Hurry()
	n.watching.Wait()
	var failures []error
	for _, box := range n.outboxes {
		failures = append(failures, box.wait())
	}
	return errors.Join(failures...)
}

// Test sends target a notice that says it is a test, once.
func Test(ctx context.Context, target Target, source Source) error {
	return sendNow(ctx, target, source.notice(kindTest, time.Now(), "sqsward test: notices arrive here, and nothing is wrong"))
}

func sendNow(ctx context.Context, target Target, n notice) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	_, err := target.send(ctx, []notice{n})
	return err
}
