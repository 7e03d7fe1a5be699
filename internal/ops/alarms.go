package ops

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sqsward/sqsward/alarms"
	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/setup/plan"
	"github.com/sqsward/sqsward/internal/setup/provision"
)

// eachWatched calls do with the alarms of every queue.
func (o *Ops) eachWatched(ctx context.Context, dryRun bool, do func(*target.Queue, provision.Watched) ([]plan.Change, error)) ([]plan.Change, error) {
	o, err := o.findSources(ctx)
	if err != nil {
		return nil, err
	}
	return o.changeEach(ctx, dryRun, func(t *target.Queue, spec provision.Spec) ([]plan.Change, error) {
		watched, err := provision.Watch(ctx, t.SQS, spec, t.Ref.Queue)
		if err != nil {
			return nil, err
		}
		return do(t, watched)
	})
}

// ApplyAlarms makes or mends the alarms, their topic and the dashboard.
func (o *Ops) ApplyAlarms(ctx context.Context, dryRun bool, _ Hooks) ([]plan.Change, error) {
	if err := o.checkSubscribers(true); err != nil {
		return nil, err
	}
	if err := o.checkTopics(ctx); err != nil {
		return nil, err
	}
	return o.eachWatched(ctx, dryRun, func(t *target.Queue, w provision.Watched) ([]plan.Change, error) {
		return applyAlarms(ctx, t, w)
	})
}

// checkTopics refuses queues that share a dead-letter queue and name different topics.
// Its alarms notify one topic, so each queue would take them from the one before.
func (o *Ops) checkTopics(ctx context.Context) (conflict error) {
	if !slices.ContainsFunc(o.cfg.Queues, func(q config.Queue) bool { return target.AlarmsOf(o.cfg, q).Topic != o.cfg.Alarms.Topic }) {
		return nil
	}
	first := map[[2]string]alarms.Config{}
	// A queue that cannot be read is reported by the work that follows.
	_, _ = o.eachWatched(ctx, true, func(t *target.Queue, w provision.Watched) ([]plan.Change, error) {
		dlq := [2]string{t.AWS.Region, w.DLQ}
		switch other, shared := first[dlq]; {
		case w.Topic == "": // it keeps whatever topic the alarms have
		case !shared:
			first[dlq] = w.Config
		case other.TopicName() != w.TopicName():
			conflict = problem.Invalid(provision.TwoTopics(w.DLQ, other.Queue, w.Queue, other.TopicName(), w.TopicName()))
		}
		return nil, nil
	})
	return conflict
}

// ownersAlarms is why no alarm here can watch a queue of another account.
const ownersAlarms = "watch its metrics with alarms"

func applyAlarms(ctx context.Context, t *target.Queue, w provision.Watched) ([]plan.Change, error) {
	if err := cmp.Or(t.RequireOwner(ctx, ownersAlarms), w.Missing); err != nil {
		return nil, err
	}
	return alarms.New(t.AWS).Apply(ctx, w.Config)
}

// DeleteAlarmsRequest asks for what ApplyAlarms made to be removed.
type DeleteAlarmsRequest struct {
	// EvenIfOtherDLQ takes in a queue that does not use the dead-letter queue that is named.
	EvenIfOtherDLQ bool
	DryRun         bool
}

// DeleteAlarms asks about each queue first.
func (o *Ops) DeleteAlarms(ctx context.Context, r DeleteAlarmsRequest, h Hooks) ([]plan.Change, error) {
	return o.eachWatched(ctx, r.DryRun, func(t *target.Queue, w provision.Watched) ([]plan.Change, error) {
		if w.OtherDLQ && !r.EvenIfOtherDLQ {
			h.notef("%s does not use %s, so its alarms stay.", w.Queue, w.DLQ)
			return nil, nil
		}
		if !r.DryRun {
			if err := h.confirm(ctx, "Delete the alarms of "+t.Name()+", with their dashboard, topic and subscriptions?"); err != nil {
				return nil, err
			}
		}
		return alarms.New(t.AWS).Delete(ctx, w.Config)
	})
}

// QueueAlarms is the state of one queue's alarms.
type QueueAlarms struct {
	Queue  string         `json:"queue"`
	Alarms []alarms.Alarm `json:"alarms"`
	Ref    Ref            `json:"-"`
	// Unwatched is set by AlarmsIn, if no alarm would tell anyone of a dead letter.
	Unwatched bool `json:"unwatched,omitempty"`
}

// Alarms reports on the queues that could be read, and fails for the rest.
func (o *Ops) Alarms(ctx context.Context, _ Hooks) (queues []QueueAlarms, err error) {
	_, err = o.eachWatched(ctx, false, func(t *target.Queue, w provision.Watched) ([]plan.Change, error) {
		if err := t.RequireOwner(ctx, ownersAlarms); err != nil {
			return nil, err
		}
		states, err := alarms.New(t.AWS).Status(ctx, w.Config)
		switch {
		case err != nil:
			return nil, err
		case len(states) == 0 && w.Missing != nil:
			return nil, w.Missing
		}
		queues = append(queues, QueueAlarms{Queue: t.Name(), Alarms: states, Ref: t.Ref})
		return nil, nil
	})
	return queues, err
}

// TestAlarms fires an alarm of each queue, and hands over each result as it comes.
func (o *Ops) TestAlarms(ctx context.Context, dryRun bool, _ Hooks, each func(alarms.TestResult)) error {
	_, err := o.eachWatched(ctx, dryRun, func(t *target.Queue, w provision.Watched) ([]plan.Change, error) {
		if err := t.RequireOwner(ctx, ownersAlarms); err != nil {
			return nil, err
		}
		result, err := alarms.New(t.AWS).Test(ctx, w.Config)
		if hinted, ok := errors.AsType[*problem.Error](err); ok && hinted.Hint == problem.ApplyAlarms {
			hinted.Queue, hinted.DLQ = t.Ref.Queue, t.Ref.DLQ
		}
		if err != nil {
			return nil, cmp.Or(w.Missing, err)
		}
		each(result)
		if result.Outcome == alarms.Failed {
			return nil, problem.Troublef("alarm %s would not notify anyone", result.Alarm)
		}
		return nil, nil
	})
	return err
}
