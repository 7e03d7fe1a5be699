package ops

import (
	"context"
	"sync/atomic"

	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/jqedit"
	"github.com/sqsward/sqsward/internal/problem"
)

// opener finds payloads as the worker of each letter's source would. Where no
// envelope is configured, it takes off all that it knows.
func (o *Ops) opener() func(dlq.Letter) dlq.Payload {
	bySource := map[string][]string{}
	for _, entry := range o.cfg.Queues {
		bySource[target.AddressOf(entry.Queue).Name] = entry.Body.Unwrap
	}
	return func(l dlq.Letter) dlq.Payload {
		for _, unwrap := range [][]string{bySource[l.Source], o.cfg.Body.Unwrap} {
			if len(unwrap) > 0 {
				return l.Open(unwrap)
			}
		}
		return l.Open([]string{"sns", "eventbridge", "s3"})
	}
}

// inputOf gives what an expression is run on. If that is an envelope and the
// expression seems meant for the payload, it warns once.
func (o *Ops) inputOf(program *jqedit.Program, payload bool, h Hooks) func(dlq.Letter) dlq.Letter {
	open := o.opener()
	if payload {
		return func(l dlq.Letter) dlq.Letter { return open(l).Letter }
	}
	// Envelopes are much alike, and opening every one would slow a large selection.
	const envelopesChecked = 200
	var checked atomic.Int64
	return func(l dlq.Letter) dlq.Letter {
		if checked.Load() >= envelopesChecked {
			return l
		}
		inner := open(l)
		if !inner.Wrapped() {
			return l
		}
		checked.Add(1)
		if field := program.Misses(l.Body, inner.Body); field != "" && checked.Swap(2*envelopesChecked) < 2*envelopesChecked {
			h.warnf("%v", problem.Hintf(problem.UsePayload, "the expression is run on an envelope, which has no field .%s", field))
		}
		return l
	}
}

// editorFor is nil if the request has no edit and there is no other editor.
func (o *Ops) editorFor(r ReplayRequest, editor Editor, h Hooks) (Editor, error) {
	if r.Edit != "" {
		program, err := jqedit.CompileEdit(r.Edit)
		if err != nil {
			return nil, problem.Hintf(problem.FixField, "%w", err)
		}
		editor = program.Edit
		if !r.Payload {
			input := o.inputOf(program, false, h)
			editor = func(ctx context.Context, l dlq.Letter) (string, error) { return program.Edit(ctx, input(l)) }
		}
	}
	if editor == nil || !r.Payload {
		return editor, nil
	}
	open := o.opener()
	return func(ctx context.Context, l dlq.Letter) (string, error) {
		inner := open(l)
		edited, err := editor(ctx, inner.Letter)
		if err != nil || edited == inner.Body {
			return l.Body, err
		}
		return inner.Wrap(edited)
	}, nil
}
