package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"regexp"
	"time"

	"github.com/sqsward/sqsward/internal/configspec/defaults"
	"github.com/sqsward/sqsward/worker/internal/lease"
)

const maxConcurrency = 100_000

// Config sets a worker up. QueueURL and Handler are required; the zero value
// of every other field is a good default.
type Config struct {
	QueueURL string
	Handler  Handler

	// Prepare, if set, runs before the idempotency key is taken and the handler
	// called, to unwrap or check the message. It may replace the message's
	// fields; the dead letter stays the original.
	Prepare Handler

	// Concurrency is how many handlers may run at once; fewer do while calls are
	// refused. Zero means 10, or the size of Share.Pool.
	Concurrency int
	// Batch starts messages together, for a handler that takes several at once.
	Batch Batching
	// Share makes this worker divide a pool of slots with others.
	Share Share
	// RateLimit is how many handler calls may start each second. Zero means any number.
	RateLimit float64
	// Limits are rates and concurrencies that it shares with other workers. They need Store.
	Limits []Limit
	// MaxBytes stops intake while the messages in hand add up to this much.
	// Zero means 128 MiB. With large bodies the process needs several times as
	// much, for the copies that decoding makes and the garbage collector's headroom.
	MaxBytes int

	// Timeout ends a handler's context. Zero means 5 minutes. The queue's
	// visibility timeout need not cover it: heartbeats keep the message hidden.
	Timeout time.Duration
	// ShutdownTimeout is how long work may continue once Run's context ends.
	// Zero means 25 seconds, so that Run returns within the 30 that ECS allows.
	// A message cut short returns to the queue, to be run again.
	ShutdownTimeout time.Duration
	// PollWait is how long a poll of an empty queue stays open, from 1 to 20
	// seconds, and so how long an idle worker takes to stop. Zero means 10
	// seconds, or half of a short ShutdownTimeout, so that a message which
	// arrives at the last moment still has time to finish.
	PollWait time.Duration
	// UntilEmpty makes Run return once the queue has no messages left, counting
	// those that wait for a retry.
	UntilEmpty bool

	// Retry is the delay between a message's attempts, and how long it must fail to
	// be dead-lettered. It also takes the maxReceiveCount of the queue's redrive policy.
	Retry Backoff
	// Classify, if set, overrides the class of an error. Returning "" keeps it.
	Classify func(error) Class
	// DefaultClass is the class of errors that nothing recognises. Empty means
	// ClassUnknown, which is retried; ClassPermanent is the cautious choice.
	DefaultClass Class
	// Breaker pauses the worker during an outage.
	Breaker Breaker
	// Throttle keeps refusals from spending receives.
	Throttle Throttle
	// Partition, if set, names the tenant or the type of a message. Each gets a
	// breaker and a limit of its own, so that one that is down holds up no other.
	// It sees the message as it was received, before Prepare, must be quick, and
	// may be called from several goroutines. The key appears in the log. Nil
	// means the group id on a standard queue, and no partitions on a FIFO queue or with Batch.
	Partition func(*Message) string

	// AllowNoDLQ runs on a queue without a redrive policy, where a failing
	// message stays until it expires and is then lost.
	AllowNoDLQ bool
	// FIFOBatch receives up to ten messages a call from a FIFO queue instead of
	// one. It is cheaper, but those behind a failing message spend their
	// receives with it, and can reach the dead-letter queue untried.
	FIFOBatch bool

	// Store, if set, keeps a record of each failure, and lets the workers that
	// share it skip a message that one of them found to be permanently bad.
	Store Store
	// Release names the handler's version in failure records and to other
	// workers, unless the handler calls [ReportRelease].
	Release string
	// Idempotency runs the handler once for each key. It needs Store.
	Idempotency Idempotency
	// Redact hides its matches in the error text of logs, events and records.
	// Whole bodies, bearer tokens and the credentials in URLs are always hidden;
	// a single field that an error quotes is not.
	Redact []*regexp.Regexp

	// Logger is slog.Default() if nil.
	Logger *slog.Logger
	// OnEvent, if set, hears of every outcome. It is called from the goroutine
	// that steers the worker, so it must not block.
	OnEvent func(Event)
}

// Breaker configures the circuit breaker. During an outage the worker tries one
// message at a time until one succeeds, and blames none for its failures.
type Breaker struct {
	Disabled bool
	// Threshold is how many different messages must fail, with no success
	// between them, to open the breaker. Zero means 5. A false alarm doubles it,
	// up to fourfold, for five minutes.
	Threshold int

	// Health, if set, replaces trials: an open breaker closes when it returns
	// nil, and messages that fail after that are taken to be bad. It should
	// check all that the handler needs. It must also pass before the first poll,
	// and is asked before any failure spends a receive.
	Health func(context.Context) error
	// Reachable, if set, is a weaker check, such as opening a connection. It
	// must pass before the first poll and before each round of trials.
	Reachable func(context.Context) error
	// Endpoint, if set, names what the handler calls. Among the workers of one
	// [Pool] that name the same, an outage that one has found protects them all.
	Endpoint string
}

// Throttle configures how the worker meets refusals. See [Throttled].
type Throttle struct {
	// Disabled makes a refusal an ordinary transient failure, keeps the
	// concurrency fixed, takes no partition from the group id, and keeps a worker
	// from leaving the queue to others when its own handler is down.
	Disabled bool
}

// Idempotency suppresses repeats of work that is done or under way, across
// every worker that shares the store.
type Idempotency struct {
	// Key names the work that a message asks for. It must come from the
	// message's content, because a redrive changes its ID. An error or an empty
	// key is a permanent failure. Nil turns idempotency off.
	Key func(*Message) (string, error)
	// Retention is how long a finished key is remembered. Zero means 15 days,
	// which outlasts any dead-letter queue.
	Retention time.Duration
}

func (c Config) withDefaults() Config {
	if c.Share.Pool != nil {
		c.Concurrency = cmp.Or(c.Concurrency, c.Share.Pool.size)
	}
	c.Concurrency = cmp.Or(c.Concurrency, 10)
	if c.Batch.Size > 0 {
		c.Batch.Window = cmp.Or(c.Batch.Window, time.Second)
	}
	c.MaxBytes = cmp.Or(c.MaxBytes, 128<<20)
	c.Timeout = cmp.Or(c.Timeout, 5*time.Minute)
	c.ShutdownTimeout = cmp.Or(c.ShutdownTimeout, 25*time.Second)
	c.PollWait = cmp.Or(c.PollWait, defaults.PollWait(c.ShutdownTimeout))
	c.Breaker.Threshold = cmp.Or(c.Breaker.Threshold, 5)
	c.Retry = c.Retry.withDefaults()
	c.Idempotency.Retention = cmp.Or(c.Idempotency.Retention, 15*24*time.Hour)
	c.Share.Weight = cmp.Or(c.Share.Weight, 1)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c
}

func (c Config) validate() error {
	problems := []error{
		c.Retry.validate(),
		c.validateLimits(),
		within("Concurrency", c.Concurrency, 1, maxConcurrency),
		within("MaxBytes", c.MaxBytes, 1, math.MaxInt),
		within("RateLimit", c.RateLimit, 0, 1e9),
		within("Timeout", c.Timeout, time.Millisecond, lease.Longest),
		within("ShutdownTimeout", c.ShutdownTimeout, time.Millisecond, lease.Longest),
		within("PollWait", c.PollWait, time.Second, 20*time.Second),
		within("Breaker.Threshold", c.Breaker.Threshold, 1, maxConcurrency),
		within("Idempotency.Retention", c.Idempotency.Retention, time.Second, math.MaxInt64),
		within("Share.Weight", c.Share.Weight, 1, maxConcurrency),
	}
	if c.Batch != (Batching{}) {
		problems = append(problems, within("Batch.Size", c.Batch.Size, 1, maxBatchSize), within("Batch.Window", c.Batch.Window, time.Millisecond, longestWindow))
	}
	if c.Handler == nil {
		problems = append(problems, errors.New("Handler is nil; set it to the function that processes a message"))
	}
	if c.DefaultClass != "" && (!c.DefaultClass.valid() || c.DefaultClass == ClassDrop) {
		problems = append(problems, fmt.Errorf("DefaultClass is %q; use unknown, transient, defect or permanent", c.DefaultClass))
	}
	if c.Idempotency.Key != nil && c.Store == nil {
		problems = append(problems, errors.New("Idempotency.Key is set without a Store to remember keys in; open one from worker/store"))
	}
	if c.Share.Pool != nil {
		problems = append(problems, within("the size of Share.Pool", c.Share.Pool.size, 1, maxConcurrency))
	}
	return errors.Join(problems...)
}

func within[T cmp.Ordered](name string, value, low, high T) error {
	if value >= low && value <= high {
		return nil
	}
	return fmt.Errorf("%s is %v; use a value from %v to %v", name, value, low, high)
}
