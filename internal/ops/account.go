package ops

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/aws/survey"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

const readingQueues dlq.Stage = "Reading queues"

// Account is the queues of one account and Region at one time, with trouble
// first. It is never changed, so it may be shared.
type Account struct {
	Time   time.Time  `json:"time"`
	Region string     `json:"region,omitempty"`
	Prefix string     `json:"prefix,omitempty"`
	Queues []QueueRow `json:"queues"`
	// Unread says why "alarms", "mute_rules" or "paused" could not be read for any queue.
	Unread map[string]string `json:"unread,omitempty"`
	Error  string            `json:"error,omitempty"` // set by a watcher that goes on after a failure

	survey *survey.Survey
}

// Discover finds the queues whose names start with prefix, or all if that is
// empty. It receives no message, and a queue that it cannot read spoils only
// its own row.
func (o *Ops) Discover(ctx context.Context, prefix string, h Hooks) (Account, error) {
	cfg, err := o.AWS(ctx)
	if err != nil {
		return Account{}, err
	}
	return o.discover(ctx, survey.Reading(cfg), prefix, h)
}

func (o *Ops) discover(ctx context.Context, cfg aws.Config, prefix string, h Hooks) (Account, error) {
	if !queueinfo.CanStartName(prefix) {
		return Account{}, problem.Hintf(problem.FixField, "prefix must be the start of a queue's name, with no wildcard, not %q", prefix)
	}
	found, err := survey.Take(ctx, cfg, prefix, func(done, total int) { h.progress(readingQueues, done, total) })
	if err != nil {
		return Account{}, err
	}
	return o.describe(ctx, Account{Region: cfg.Region, Prefix: prefix, survey: found}), nil
}

// Recount gives the same queues with their present counts, for a front end that
// polls. It makes one call for each queue, and reads the alarms at most once a
// minute. Only Discover finds new queues. After a failure it gives last again.
func (o *Ops) Recount(ctx context.Context, last Account) (Account, error) {
	cfg, err := o.AWS(ctx)
	if err != nil {
		return last, err
	}
	found, err := last.survey.Recount(ctx, survey.Reading(cfg))
	if err != nil {
		return last, err
	}
	return o.describe(ctx, Account{Region: last.Region, Prefix: last.Prefix, survey: found}), nil
}

// OnDeadLetters gives the use cases for every dead-letter queue of the account
// that holds a message, and says what that leaves out.
func (o *Ops) OnDeadLetters(account Account, h Hooks) *Ops {
	var dlqs, unread []string
	cleared := map[string][]queueinfo.Address{}
	for _, row := range account.Queues {
		switch {
		case row.WhyUnread() != "":
			unread = append(unread, row.Name+" was left out: "+row.WhyUnread())
		case row.DLQ == nil || slices.Contains(dlqs, row.DLQ.ARN):
		case row.DLQ.Total() > 0:
			dlqs = append(dlqs, row.DLQ.ARN)
		case row.Source != nil:
			cleared[row.DLQ.ARN] = append(cleared[row.DLQ.ARN], row.Source.info.Address)
		default:
			cleared[row.DLQ.ARN] = nil
		}
	}
	h.warnAll(unread)
	h.notef("Found %s in %s: %s with messages, %s empty.", termtext.Plural(len(dlqs)+len(cleared), "dead-letter queue"), account.Region, termtext.Count(len(dlqs)), termtext.Count(len(cleared)))
	derived := o.with(func(cfg *config.Config) { cfg.Queue, cfg.DLQ, cfg.DLQs = "", "", dlqs })
	derived.finder, derived.leftOut, derived.cleared = derived.finder.OnlyDLQs(), unread, cleared
	return derived
}

// AlarmsIn gives every alarm on the account's queues, whoever made it.
func (o *Ops) AlarmsIn(ctx context.Context, prefix string, h Hooks) ([]QueueAlarms, error) {
	account, err := o.Discover(ctx, prefix, h)
	if err != nil {
		return nil, err
	}
	if err := account.survey.Alarms.Err; err != nil {
		return nil, err
	}
	queues := []QueueAlarms{}
	for _, row := range account.Queues {
		queues = append(queues, QueueAlarms{Queue: row.Name, Alarms: row.Alarms, Ref: row.Ref, Unwatched: row.Has(Unwatched)})
	}
	return queues, nil
}

func (h Hooks) progress(stage dlq.Stage, done, total int) {
	if h.Progress != nil {
		h.Progress(stage, done, total)
	}
}

// mostMovesRead bounds the calls that WithMoves adds to each count of a large account.
const mostMovesRead = 20

// WithMoves adds the redrives of a discovered account, for the first queues that have
// dead letters. One that cannot be read is left out, and its own page says why.
func (o *Ops) WithMoves(ctx context.Context, a Account) Account {
	ctx, cancel := context.WithTimeout(ctx, statusExtrasTimeout)
	defer cancel()
	a.Queues = slices.Clone(a.Queues)
	var reading sync.WaitGroup
	left := mostMovesRead
	for i := range a.Queues {
		row := &a.Queues[i]
		if row.deadLetters() == 0 || left == 0 {
			continue
		}
		left--
		reading.Go(func() {
			if t, err := o.On(row.Ref).finder.One(ctx); err == nil {
				row.MoveTask, _ = readLatestTask(ctx, t.SQS, row.DLQ.URL)
				row.Redrive, _ = o.redriveOf(ctx, row.DLQ.info)
			}
		})
	}
	reading.Wait()
	return a
}

// Redriving reports whether a process is guarding a redrive of the row's dead letters.
func (r QueueRow) Redriving() bool { return r.Redrive != nil && r.Redrive.State == RedriveRunning }

// Unguarded reports whether SQS is moving the row's dead letters, and no guard is known of.
func (r QueueRow) Unguarded() bool { return r.MoveTask != nil && r.MoveTask.Active() && !r.Redriving() }
