// Package redrive moves dead letters back at a limited rate, and leaves those
// that turn out to fail again.
//
// [Redrive.Check] says what would happen. [Redrive.Run] does it under a guard,
// which judges each [Group] by itself and ends in a [Verdict]. While all goes well
// it uses SQS's own move task. A task cannot choose, so if some letters have to
// stay, it sends the others itself. Workers that share [Config.Store] tell the
// guard what became of each message. Otherwise it has SQS's counts, which can be
// a minute old; [Config.Canary] bounds what can move before it acts.
//
// A task belongs to SQS and outlives the process that started it.
// [Redrive.Guard] takes such a task over, and [Redrive.Cancel] ends it.
package redrive

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/worker"
)

// RateLimit is the most messages a second that SQS lets a task move.
const RateLimit = 500

var (
	// ErrInvalid marks a redrive that cannot work as it was asked for.
	ErrInvalid = problem.Invalidf("cannot redrive")
	// ErrTaskRunning means that the queue has an active task, or a redrive that is
	// between two. Only one may run.
	ErrTaskRunning = errors.New("a move task is already running")
	// ErrNoTask means that there is no active task to watch or cancel.
	ErrNoTask = errors.New("no move task is running")
)

// Config describes a redrive. DLQURL is required; the zero value of every
// other field is a good default.
type Config struct {
	// DLQURL is the dead-letter queue to empty.
	DLQURL string
	// DestinationURL is where every message goes. Empty means back to the queue
	// that it came from.
	DestinationURL string
	// Source, if set, is the name of the one queue whose dead letters move.
	Source string
	// Select, if set, is asked whether each letter moves, and may be asked twice. On
	// a FIFO queue, a letter that it leaves keeps back the later ones of its message group.
	Select func(Letter) bool

	// Rate is how many messages move each second. Zero means 10.
	Rate int
	// MaxRate, if above Rate, doubles the rate up to it after each healthy stage.
	MaxRate int
	// Canary is how many messages of each group to move and watch before its others.
	Canary int

	// Tolerance is the share of each group, up to 1, that may fail again. Zero
	// means 0.1, and a negative value tolerates none.
	Tolerance float64
	// MaxBacklog pauses the redrive while more than this many messages wait at
	// the destination. Zero means 1,000.
	MaxBacklog int
	// Settle is the longest that SQS's counts are taken to lag, and so how long
	// a verdict waits for them. Zero means a minute, which is what AWS documents.
	Settle time.Duration

	// Store, if set, is the consumer's. Through it workers report on the moved
	// messages, and other processes see and cancel this redrive between its tasks.
	Store worker.Store
	// OnEvent, if set, hears of each step, and of progress once a second. The
	// guard waits for it, so it must not block.
	OnEvent func(Event)
	// Operator is who others are told is running this redrive.
	Operator string
}

// Letter is what Config.Select is told of a dead letter.
type Letter struct {
	ID, Source, Cause string
	Error, Key        string   // its error group, by name and by key
	Releases          []string // of the handler, at its failures, the oldest first
}

// Redrive acts on one dead-letter queue. It is not safe for concurrent use.
type Redrive struct {
	client *sqs.Client
	cfg    Config
	route  *route // set by a Check that passed
}

// New checks cfg, and calls no service.
func New(client *sqs.Client, cfg Config) (*Redrive, error) {
	cfg.Rate = cmp.Or(cfg.Rate, 10)
	cfg.Tolerance = max(0, cmp.Or(cfg.Tolerance, 0.1))
	cfg.MaxBacklog = cmp.Or(cfg.MaxBacklog, 1000)
	cfg.Settle = cmp.Or(cfg.Settle, time.Minute)
	if cfg.OnEvent == nil {
		cfg.OnEvent = func(Event) {}
	}
	if err := cfg.validate(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return &Redrive{client: client, cfg: cfg}, nil
}

func (c Config) validate() error {
	if _, err := queueinfo.ParseURL(c.DLQURL); err != nil {
		return fmt.Errorf("DLQURL: %w", err)
	}
	switch {
	case c.Rate < 1 || c.Rate > RateLimit:
		return fmt.Errorf("the Rate is %d; use 1 to %d", c.Rate, RateLimit)
	case c.MaxRate != 0 && (c.MaxRate < c.Rate || c.MaxRate > RateLimit):
		return fmt.Errorf("the MaxRate is %d; use %d to %d, or zero for no ramp", c.MaxRate, c.Rate, RateLimit)
	case !(c.Tolerance <= 1): // NaN too
		return fmt.Errorf("the Tolerance is %v; use a share up to 1, such as 0.05", c.Tolerance)
	case c.Canary < 0 || c.MaxBacklog < 0:
		return errors.New("neither Canary nor MaxBacklog may be negative")
	case c.Settle < time.Second || c.Settle > longestTask:
		return fmt.Errorf("the Settle time is %v; use 1s to %v", c.Settle, longestTask)
	}
	return nil
}
