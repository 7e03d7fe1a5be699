package console

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/store/history"
	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/redrive"
)

type redrivePage struct {
	Own    *operation        // one that this console is running
	Latest *ops.RedriveState // of any process
	Entry  *history.Entry    // of the latest, once it has ended; its outcomes go on arriving
	Task   *redrive.Task     // an active one that nothing guards
	Form   url.Values        // what to fill the form with
}

func (c *Console) redrive(r *request, q *queueView) error {
	p := redrivePage{Form: r.URL.Query()}
	if !p.Form.Has("rate") {
		p.Form = url.Values{"canary": {"10"}, "rate": {"10"}}
	}
	moves, err := c.ops.On(q.Ref).Redrive(r.Context(), ops.RedriveRequest{DryRun: true}, r.hooks(), nil)
	if err != nil {
		return err
	}
	p.Latest = moves.Latest(r.Context())
	if tasks, err := moves.Tasks(r.Context()); err != nil {
		r.hooks().Warn("the queue's move tasks cannot be listed: %v", err)
	} else if len(tasks) > 0 && tasks[0].Active() && (p.Latest == nil || p.Latest.State != ops.RedriveRunning) {
		p.Task = &tasks[0]
	}
	if p.Latest != nil && p.Latest.State == ops.RedriveEnded {
		p.Entry = moves.LatestEntry(r.Context(), p.Latest)
	}
	p.Own = c.operations.latest(func(op *operation) bool { return (op.Kind == "redrive" || op.Kind == "heal") && op.holds(q) })
	return r.render("redrive", "Redrive "+q.DLQName, p)
}

func (c *Console) previewHeal(r *request, q *queueView) error {
	return r.propose(preview{queue: q, Back: r.next().String()}, ops.Intent{Action: ops.ActHeal, Heal: ops.HealRequest{Settle: c.options.CountLag}}, nil)
}

// Active reports whether another process, or SQS alone, is moving the messages.
func (p redrivePage) Active() bool {
	return p.Task != nil || (p.Latest != nil && p.Latest.State == ops.RedriveRunning)
}

func (c *Console) checkRedrive(r *request, q *queueView) error {
	cfg := redrive.Config{Settle: c.options.CountLag}
	var rateErr, rampErr, canaryErr error
	cfg.Rate, rateErr = r.number("rate", "the rate", 1, redrive.RateLimit)
	cfg.MaxRate, rampErr = r.number("max-rate", "the highest rate", max(cfg.Rate, 1), redrive.RateLimit)
	cfg.Canary, canaryErr = r.number("canary", "the canary", 0, 100_000)
	asked := ops.RedriveRequest{Config: cfg, To: strings.TrimSpace(r.PostFormValue("to")), Guarded: true}
	p := preview{queue: q, Back: c.link(q.Path()+"/redrive") + "?" + r.PostForm.Encode()}
	return r.propose(p, ops.Intent{Action: ops.ActRedrive, Redrive: asked}, cmp.Or(rateErr, rampErr, canaryErr))
}

func (c *Console) redriven(p *preview, done ops.Carried, err error) outcome {
	result := done.Redriven
	if err != nil && result.ToMove == 0 {
		return outcome{}
	}
	if result.Moved > 0 {
		c.amend(p.queue, nil, "A "+string(p.Action)+" has moved messages out of the queue since.")
	}
	count := fmt.Sprintf("%s of %s moved", termtext.Count(result.Moved), termtext.Plural(max(result.ToMove, result.Moved), "message"))
	o := outcome{Headline: capital(string(result.Verdict)) + ": " + count, Detail: sentence(result.Reason), Tone: tones[string(result.Verdict)], HistoryID: done.HistoryID, Groups: result.Groups}
	for _, cause := range result.Causes {
		o.Causes = append(o.Causes, figure(cause))
	}
	if err != nil {
		o.Headline, o.Tone = "Stopped: "+count, "warn"
	}
	return o
}

func (op *operation) hear(e redrive.Event) {
	op.update(func(s *operationState) {
		s.Redrive, s.Stage, s.Done, s.Total = e, dlq.Stage(cmp.Or(ops.DescribeHold(e.Hold), "moving")), e.Moved, e.ToMove
		s.moves = record(s.moves, sample{time.Now(), [3]int{e.Moved, e.Succeeded, e.CameBack + e.Retrying}})
	})
}

// Moves is the chart of a redrive. Only workers' reports can say what succeeded.
func (s operationState) Moves() chart {
	lines := [3]line{{Name: "Moved", Class: "waiting"}, {}, {Name: "Failed again", Class: "dead"}}
	if s.Redrive.Basis == redrive.BasisOutcomes {
		lines[1] = line{Name: "Succeeded", Class: "succeeded"}
	} else if s.Redrive.Succeeded > 0 {
		lines[1] = line{Name: "Known to have succeeded", Class: "succeeded"}
	}
	return lineChart(s.moves, 0, s.Redrive.ToMove, lines)
}

// cancelRedrive stops a redrive, whichever process started it.
func (c *Console) cancelRedrive(r *request, q *queueView) error {
	reason := r.reason()
	op := &operation{Kind: "stop", Title: "Cancel the redrive of " + q.DLQName, Command: c.command("redrive cancel", q.Ref).flag("reason", reason)}
	return r.start(op, q, func(ctx context.Context, h ops.Hooks) (outcome, error) {
		return stopRedrive(ctx, r.ops.On(q.Ref), reason, h)
	})
}

func stopRedrive(ctx context.Context, o *ops.Ops, reason string, h ops.Hooks) (outcome, error) {
	moves, err := o.Redrive(ctx, ops.RedriveRequest{Reason: reason}, h, nil)
	if err != nil {
		return outcome{}, err
	}
	result, err := moves.CancelActive(ctx)
	switch {
	case err != nil:
		return outcome{}, err
	case result.Task == nil && result.Redrive == nil:
		return outcome{Headline: "No redrive was running", Tone: "plain"}, nil
	}
	return outcome{Headline: "The redrive is cancelled", Detail: "The messages that it had already moved are not brought back.", Tone: "good", HistoryID: moves.HistoryID}, nil
}
