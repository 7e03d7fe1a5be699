package workconfig

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/daemon/forward"
	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/store/checkpoint"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/workflow"
)

// outputs is the state of a configured workflow: what each step answered.
type outputs map[string]json.RawMessage

// addSteps makes handler.steps the worker's handler.
func (b *Builder) addSteps(c *worker.Config) (err error) {
	if c.Idempotency.Key == nil {
		return errors.New("handler.steps needs idempotency.key or idempotency.attribute, to find a workflow again after a redrive; set one, such as key: .order.id")
	}
	flow := workflow.Config[outputs]{Start: noOutputs}
	var required []forward.Forwarder
	for i, s := range b.settings.Handler.Steps {
		key := fmt.Sprintf("handler.steps[%d]", i)
		do, err := b.forwarder(key, s.Destination)
		if err != nil {
			return err
		}
		undo, err := b.forwarder(key+".undo", s.Undo)
		if err != nil {
			return err
		}
		if !s.Optional {
			required = append(required, do)
		}
		flow.Steps = append(flow.Steps, stepOf(s, do, undo))
	}
	c.Breaker.Reachable = allReachable(required)
	c.Handler, err = workflow.New(flow)
	return err
}

func noOutputs(m *worker.Message) (outputs, error) {
	if !utf8.Valid(m.Body) { // SQS allows no such body, but one fetched from S3 may be
		return nil, invalid("not-text", errors.New("the body is not UTF-8, so it cannot be passed to a step as JSON"))
	}
	return outputs{}, nil
}

// allReachable keeps work from beginning that could not be finished.
func allReachable(steps []forward.Forwarder) func(context.Context) error {
	return func(ctx context.Context) error {
		for _, step := range steps {
			if err := step.Reachable(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}

func stepOf(s config.Step, do, undo forward.Forwarder) workflow.Step[outputs] {
	step := workflow.Step[outputs]{Name: s.Name, Optional: s.Optional, Timeout: s.Timeout}
	step.Do = func(ctx context.Context, call *workflow.Call, state *outputs) error {
		output, err := callStep(ctx, do, s.Name, call, *state, checkpoint.MaxState)
		if outputOverflowed(err) {
			return fmt.Errorf("%w: %w", checkpoint.ErrNotKept, err)
		}
		(*state)[s.Name] = asJSON(bytes.TrimSpace(output))
		return err
	}
	if undo != nil {
		step.Undo = func(ctx context.Context, call *workflow.Call, state outputs) error {
			_, err := callStep(ctx, undo, s.Name, call, state, 0)
			return err
		}
	}
	return step
}

// outputOverflowed looks beneath any cause that a rule has given err.
func outputOverflowed(err error) bool {
	for ; err != nil; err = errors.Unwrap(err) {
		if failure.Notes(err).Cause == "output-too-large" {
			return true
		}
	}
	return false
}

func callStep(ctx context.Context, to forward.Forwarder, name string, call *workflow.Call, state outputs, maxOutput int) ([]byte, error) {
	var input bytes.Buffer
	encoder := json.NewEncoder(&input)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(map[string]any{"body": asJSON(call.Body), "outputs": state}); err != nil {
		return nil, err
	}
	m := call.Message
	m.Body = input.Bytes()
	output, err := to.Call(ctx, &m, forward.Extra{Facts: map[string]string{"Step": name, "Undoes": call.Undoes}, MaxOutput: maxOutput})
	return output, hideEcho(err, m.Body)
}

// hideEcho keeps a step's input out of records. The worker hides only the
// message's own body, which the input holds in another form.
func hideEcho(err error, input []byte) error {
	const opening = 24 // an echo may arrive without its end
	if before, _, found := strings.Cut(failure.Notes(err).Detail, string(input[:min(len(input)-1, opening)])); found {
		return &failure.Note{Err: err, Detail: before + "[body]"}
	}
	return err
}

// asJSON is text itself if it is JSON, null if it is empty, and otherwise a string.
func asJSON(text []byte) json.RawMessage {
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	switch {
	case len(text) == 0:
		return json.RawMessage("null")
	case json.Valid(text) && utf8.Valid(text):
		return text
	}
	quoted, _ := checkpoint.Marshal(string(text)) // a string always encodes
	return quoted
}
