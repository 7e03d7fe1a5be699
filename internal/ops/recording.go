package ops

import (
	"cmp"
	"context"
	"os"
	"os/user"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sqsward/sqsward/internal/aws/awsenv"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/daemon"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/store/history"
	"github.com/sqsward/sqsward/internal/store/storeurl"
	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/worker"
)

const (
	historyTimeout = 5 * time.Second
	// messagesTimeout allows for the ids of a large operation.
	messagesTimeout = time.Minute
)

// recording is an operation on its way into the history. Whatever goes wrong
// with that is only a warning.
type recording struct {
	history.Entry
	ops   *Ops
	hooks Hooks
	via   *target.Queue
	queue queueinfo.Address
	store worker.Store // nil if the entry is not being stored
	begun bool

	soFar      atomic.Pointer[counts]
	stopCounts func()
}

// newRecording is for work on a queue. It stores nothing before begin.
func (o *Ops) newRecording(h Hooks, via *target.Queue, queue queueinfo.Address, entry history.Entry) *recording {
	queue.Partition, queue.Region = cmp.Or(queue.Partition, "aws"), cmp.Or(queue.Region, via.AWS.Region)
	entry.Queue, entry.Queues, entry.Outcome, entry.User = queue.Name, []string{queue.ARN()}, history.Unfinished, o.localUser()
	return &recording{Entry: entry, ops: o, hooks: h, via: via, queue: queue}
}

func (o *Ops) localUser() string {
	name := cmp.Or(o.getenv("SUDO_USER"), o.getenv("USER"), o.getenv("USERNAME"))
	if current, err := user.Current(); name == "" && err == nil {
		name = current.Username
	}
	host, _ := os.Hostname() // the user is of use without it
	if o.user != "" {
		return o.user + " via " + name + "@" + host
	}
	return name + "@" + host
}

// concern adds other queues of the same account, by name.
func (r *recording) concern(names ...string) {
	for _, name := range names {
		other := r.queue
		other.Name = name
		r.Queues = append(r.Queues, other.ARN())
	}
	r.Queues = slices.Compact(slices.Sorted(slices.Values(r.Queues)))
}

// begin is called just before the first change.
func (r *recording) begin(ctx context.Context) {
	if r.begun {
		return
	}
	r.begun, r.Started = true, time.Now().UTC()
	if r.ops.records.site.Kind == storeurl.None && !target.NotifyOf(r.ops.cfg, r.via.Settings).Operations {
		return
	}
	r.Identity = r.via.CallerARN(ctx)
	call, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	store, err := r.ops.records.forWriting(call)
	if store != nil {
		err = history.Begin(call, store, &r.Entry)
	}
	if err != nil {
		r.hooks.warnf("this %s is not being recorded in the history: %v", r.Kind, awsenv.Explain(err))
		r.ID = ""
		return
	}
	r.store = store
	if store != nil {
		r.keepCounts(ctx)
	}
}

// end stores and announces the result, even after an interruption. It gives the
// entry's id, which is empty if there is none.
func (r *recording) end(ctx context.Context, err error, messages []history.Message) string {
	if !r.begun {
		return ""
	}
	switch {
	case err != nil && ctx.Err() != nil:
		r.Outcome = history.Interrupted
	case err != nil:
		r.Outcome = history.Failed
	}
	r.Ended = time.Now().UTC()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), messagesTimeout)
	defer cancel()
	if r.store != nil {
		r.stopCounts()
		if err := history.End(ctx, r.store, &r.Entry, messages); err != nil {
			r.hooks.warnf("the result of this %s was only partly recorded in the history: %v", r.Kind, awsenv.Explain(err))
		}
		if len(messages) > history.MaxMessages {
			r.hooks.notef("The history keeps the ids of the first %s messages.", termtext.Count(history.MaxMessages))
		}
	}
	if err := daemon.Announce(ctx, r.ops.finder, r.ops.cfg, r.via, r.Entry); err != nil {
		r.hooks.warnf("the notification of this %s was not sent: %v", r.Kind, err)
	}
	return r.ID
}

// count takes the figures of a replay, a discard or an import.
func (r *recording) count(outcome dlq.Outcome, partial bool) {
	r.Selected, r.Done, r.Outcome = outcome.Selected, outcome.Done, history.Done
	if partial || outcome.Done < outcome.Selected {
		r.Outcome = history.Partial
	}
}

// counts is how far an operation has got.
type counts struct{ selected, done, succeeded, failed int }

// keepCounts stores the counts whenever they have changed, so that a killed process leaves them in its entry.
func (r *recording) keepCounts(ctx context.Context) {
	entry, saved := r.Entry, counts{}
	entry.Queues = slices.Clone(entry.Queues)
	r.stopCounts = board.Every(ctx, time.Second, func(ctx context.Context) {
		if latest := r.soFar.Load(); latest != nil && *latest != saved {
			entry.Selected, entry.Done, entry.Succeeded, entry.Failed = max(entry.Selected, latest.selected), latest.done, latest.succeeded, latest.failed
			if history.Save(ctx, r.store, entry) == nil { // end warns of a store that goes on failing
				saved = *latest
			}
		}
	})
}

// counting gives a Progress that also notes the messages that are sent or deleted.
func (r *recording) counting(shown dlq.Progress) dlq.Progress {
	return func(stage dlq.Stage, done, total int) {
		if stage == dlq.Sending || stage == dlq.Deleting {
			r.soFar.Store(&counts{selected: total, done: done})
		}
		if shown != nil {
			shown(stage, done, total)
		}
	}
}
