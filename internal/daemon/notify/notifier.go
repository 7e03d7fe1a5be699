package notify

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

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
	outboxes []*outbox
}

// Route says who is told about one queue.
type Route struct {
	// Targets are positions in the notifier's list. Queues that share a target share its rate limit.
	Targets []int
	// PermanentRun is how many permanent failures in a row get a notice of their own. Zero is never.
	PermanentRun int
}

// New returns a notifier.
func New(targets []Target, log *slog.Logger) *Notifier {
	n := &Notifier{}
	for _, target := range targets {
		n.outboxes = append(n.outboxes, newOutbox(target, log))
	}
	return n
}

// Watch returns the listener for one queue's events, which never blocks. Call
// it for every queue before any worker runs.
func (n *Notifier) Watch(source Source, route Route) func(worker.Event) {
	s := newFilter(source, route.PermanentRun, func(news notice) {
		for _, i := range route.Targets {
			n.outboxes[i].add(news)
		}
	})
	n.filters = append(n.filters, s)
	return s.observe
}

// Hurry is for the start of a drain: digests go now, and so does what is
// waiting to be tried again.
func (n *Notifier) Hurry() {
	for _, s := range n.filters {
		s.flush()
	}
	for _, box := range n.outboxes {
		box.hurry()
	}
}

// Close sends what is left, until ctx ends. Its error says what was not sent.
func (n *Notifier) Close(ctx context.Context) error {
	for _, s := range n.filters {
		s.close()
	}
	failures := make([]error, len(n.outboxes))
	var closing sync.WaitGroup
	for i, box := range n.outboxes {
		closing.Go(func() { failures[i] = box.close(ctx) })
	}
	closing.Wait()
	return errors.Join(failures...)
}

// Test sends target a notice that says it is a test, once.
func Test(ctx context.Context, target Target, source Source) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	_, err := target.send(ctx, []notice{source.notice(kindTest, time.Now(), "sqsward test: notices arrive here, and nothing is wrong")})
	return err
}
