package console

import (
	"context"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/human"
)

func (c *Console) pause(r *request, q *queueView) error {
	return r.setPause(q, "pause", (*ops.Ops).Pause)
}

func (c *Console) resume(r *request, q *queueView) error {
	return r.setPause(q, "resume", (*ops.Ops).Resume)
}

// setPause acts only if the pause is still the one that the form's page showed.
func (r *request) setPause(q *queueView, verb string, set func(*ops.Ops, context.Context, ops.PauseRequest, ops.Hooks) (ops.PauseResult, error)) error {
	seen, _ := time.Parse(time.RFC3339Nano, r.PostFormValue("seen")) // anything else is no pause
	asked, length := ops.PauseRequest{Reason: r.reason(), Seen: &seen}, r.PostFormValue("for")
	if length != "" {
		var err error
		if asked.For, err = human.ParseDuration(length); err != nil {
			return problem.Invalidf("the length of the pause: %w", err)
		}
	}
	op := &operation{Kind: verb, Title: capital(verb) + " " + q.Name, Command: r.console.command(verb, q.Ref).flag("for", length).flag("reason", asked.Reason)}
	return r.start(op, q, func(ctx context.Context, h ops.Hooks) (outcome, error) {
		h.Progress("waiting for the workers to confirm", 0, 0)
		result, err := set(r.ops.On(q.Ref), ctx, asked, h)
		if err != nil {
			return outcome{}, err
		}
		return ordered(result.Summary(), result.Trouble, result.HistoryID), nil
	})
}

// ordered is the outcome of an order to the workers.
func ordered(summary, trouble, historyID string) outcome {
	first, rest, _ := strings.Cut(summary, ". ")
	o := outcome{Headline: strings.TrimSuffix(first, "."), Detail: strings.TrimSpace(rest + " " + sentence(trouble)), HistoryID: historyID}
	if trouble != "" {
		o.Tone = "warn"
	} else if summary != "" {
		o.Tone = "good"
	}
	return o
}
