package config

import (
	"fmt"
	"time"

	"github.com/sqsward/sqsward/internal/configspec/defaults"
	"github.com/sqsward/sqsward/internal/text/human"
)

// Worker holds the settings of one queue's worker.
type Worker struct {
	Handler         Handler       `key:"handler"`
	Release         string        `key:"release" help:"Name of the handler's release, which each failure records. The handler can report its own instead. By default a Go service's revision, or on ECS the image."`
	Concurrency     int           `key:"concurrency" default:"10" min:"1" max:"100000" help:"How many handlers may run at once. The limit is lowered while the handler refuses calls."`
	Timeout         time.Duration `key:"timeout" default:"5m" min:"1ms" max:"12h" help:"How long a handler may run. It may be longer than the queue's visibility timeout."`
	RateLimit       float64       `key:"rate_limit" rate:"true" min:"0" max:"1000000" help:"How many handler calls this worker may start, such as 500/m; a bare number is for each second, and 0 is no limit."`
	Limits          []Limit       `key:"limits" help:"Rates and concurrencies that a whole fleet shares through its store."`
	MaxBytes        Size          `key:"max_bytes" default:"128MiB" min:"1KiB" help:"The worker stops receiving while the messages in its memory add up to this size."`
	ShutdownTimeout time.Duration `key:"shutdown_timeout" default:"25s" min:"1ms" max:"12h" help:"How long work may go on after SIGTERM or Ctrl-C."`
	PollWait        time.Duration `key:"poll_wait" default:"10s" min:"1s" max:"20s" help:"How long a poll of an empty queue stays open, and so how long an idle worker takes to stop. The default is at most half of shutdown_timeout."`
	UntilEmpty      bool          `key:"until_empty" help:"Exit once the queue has no messages, counting those that wait for a retry."`
	AllowNoDLQ      bool          `key:"allow_no_dlq" help:"Run on a queue without a redrive policy, where a failing message is lost when it expires."`
	FIFOBatch       bool          `key:"fifo_batch" help:"Receive ten FIFO messages a call. Those behind a failing one can then be dead-lettered without ever running."`
	Retry           Retry         `key:"retry"`
	Classify        Classify      `key:"classify"`
	Breaker         Breaker       `key:"breaker"`
	Throttle        Throttle      `key:"throttle"`
	Partition       Partition     `key:"partition"`
	Idempotency     Idempotency   `key:"idempotency"`
	Body            Body          `key:"body"`
	Redact          []string      `key:"redact" help:"Regular expressions whose matches are hidden in logs, notifications and failure records."`
}

// Size is a number of bytes, written as 4096, 64KiB or 1.5MB.
type Size int64

// String gives the size in the largest binary unit that keeps it whole.
func (s Size) String() string { return human.FormatSize(int64(s)) }

// Retry is the delay between a message's attempts, and how long they go on.
type Retry struct {
	Strategy string        `key:"strategy" default:"jitter" enum:"fixed,exponential,jitter" help:"How the delay grows; jitter is exponential plus up to half as much again."`
	Base     time.Duration `key:"base" default:"1s" min:"1ms" max:"12h" help:"First retry delay. SQS counts whole seconds, so delays are rounded up."`
	Max      time.Duration `key:"max" min:"1ms" max:"12h" help:"Longest retry delay. By default 15m, or retry.base if that is longer."`
	Patience time.Duration `key:"patience" default:"15m" min:"0s" max:"14d" help:"How long a message must keep failing, while others succeed, before it is dead-lettered. With 0s the queue's maxReceiveCount alone decides."`
	MaxWait  time.Duration `key:"max_wait" default:"24h" min:"1s" max:"14d" help:"How long a message may wait, for any reason, before it is dead-lettered."`
	Renew    bool          `key:"renew" default:"true" help:"Send a waiting message to its queue again, so that waiting uses none of its receives. Otherwise it is held, for as long as SQS allows."`
}

// Breaker holds the settings of the circuit breaker.
type Breaker struct {
	Enabled   bool          `key:"enabled" default:"true" help:"Stop receiving during an outage, so that messages do not use up their receives."`
	Threshold int           `key:"threshold" default:"5" min:"1" max:"100000" help:"How many different messages must fail in a row to open the breaker."`
	MaxHold   time.Duration `key:"max_hold" ignored:"true" help:"Ignored: retry.patience and retry.max_wait say how long a message may wait."`
	HealthURL string        `key:"health_url" help:"URL that returns 2xx to a GET when the handler is healthy. The worker checks it before a failure uses a receive, and during an outage instead of trying messages."`
}

// Throttle says how the worker meets refusals, such as a 429 or a 503.
type Throttle struct {
	Enabled bool `key:"enabled" default:"true" help:"Retry a refused message without using a receive, and adapt the concurrency to what the handler can accept."`
}

// Partition says which tenant or type a message belongs to. Each has a breaker
// and a limit of its own.
type Partition struct {
	Key       string `key:"key" choice:"key" help:"jq path of the tenant or type in the body, such as .tenant. By default a standard queue's group id is used."`
	Attribute string `key:"attribute" choice:"key" help:"Message attribute that holds the tenant or type."`
}

// Idempotency says how to tell that two messages ask for the same work.
type Idempotency struct {
	Key       string        `key:"key" choice:"key" help:"jq path of the key in the body, such as .order.id."`
	Attribute string        `key:"attribute" choice:"key" help:"Message attribute that holds the key."`
	Retention time.Duration `key:"retention" default:"15d" min:"1s" help:"How long a finished key is remembered."`
}

func (w *Worker) derivedDefault(key string) string {
	if key == "poll_wait" {
		return defaults.PollWait(w.ShutdownTimeout).String()
	}
	return ""
}

func (w *Worker) validate(check checker) {
	w.checkLimits(check)
	for i, pattern := range w.Redact {
		check.pattern(fmt.Sprintf("redact[%d]", i), pattern)
	}
	check.failIf(w.Retry.Max != 0 && w.Retry.Max < w.Retry.Base, "retry.max", "%s is less than retry.base, which is %s", human.FormatDuration(w.Retry.Max), human.FormatDuration(w.Retry.Base))
	check.url("breaker.health_url", w.Breaker.HealthURL, "http://127.0.0.1:8080/health")
	check.failIf(w.Idempotency.Key != "" && w.Idempotency.Attribute != "", "idempotency", "has both key and attribute: keep one")
	check.failIf(w.Partition.Key != "" && w.Partition.Attribute != "", "partition", "has both key and attribute: keep one")
}
