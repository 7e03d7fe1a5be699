package workconfig

import (
	"context"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/worker"
)

// ApplyRules puts a Go handler under classify.rules, as forwarders put themselves.
func (b *Builder) ApplyRules(c *worker.Config) {
	if len(b.rules) == 0 || c.Handler == nil {
		return
	}
	handler, classify := c.Handler, c.Classify
	c.Handler = func(ctx context.Context, m *worker.Message) error {
		return b.rules.Apply(handler(failure.WithRules(ctx, b.rules.Apply), m))
	}
	// This makes worker.ClassOf agree with the rules.
	c.Classify = func(err error) worker.Class {
		if ruled := b.rules.Apply(err); ruled != err { //nolint:errorlint // Apply returns err itself unless a rule matches
			if class := ruled.(*failure.Note).Class; class != "" { //nolint:errorlint // and otherwise the rule's note
				return worker.Class(class)
			}
		}
		if classify == nil {
			return ""
		}
		return classify(err)
	}
}
