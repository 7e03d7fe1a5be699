// Package plan holds changes to AWS resources as data, so that a dry run and a
// real run are the same code up to the last step.
package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/sqsward/sqsward/internal/problem"
)

// What a Change does to its resource.
const (
	Create = "create"
	Update = "update"
	Delete = "delete"
	Keep   = "keep"
)

// Refusal is a request that cannot be met, however often it is tried.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Refuse formats a Refusal.
func Refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// RefuseWith is Refuse with a way out.
func RefuseWith(hint problem.Hint, format string, args ...any) *problem.Error {
	return &problem.Error{Kind: problem.Refused, Hint: hint, Err: Refuse(format, args...)}
}

// Change is what happens to one resource. It is public, as alarms.Change.
type Change struct {
	Action   string   `json:"action"`   // create, update, delete or keep
	Resource string   `json:"resource"` // queue, table, topic, subscription, alarm or dashboard
	Name     string   `json:"name"`
	Details  []string `json:"details,omitempty"` // for people; the wording may change
}

// Plan is a list of changes in the order in which they must be made.
type Plan struct{ steps []step }

type step struct {
	change Change
	apply  func(context.Context) error
}

// Add appends a change and the call that makes it.
func (p *Plan) Add(change Change, apply func(context.Context) error) {
	p.steps = append(p.steps, step{change, apply})
}

// Call makes a change of one call to an AWS client, whose output is not needed.
func Call[In, Out, Option any](call func(context.Context, In, ...Option) (Out, error), in In) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := call(ctx, in)
		return err
	}
}

// Keep records that a resource stays as it is.
func (p *Plan) Keep(resource, name string, details ...string) {
	p.Add(Change{Action: Keep, Resource: resource, Name: name, Details: details}, nil)
}

// Run makes the changes, or with dryRun only lists them. After a failure it
// returns those that were made.
func (p *Plan) Run(ctx context.Context, dryRun bool) ([]Change, error) {
	done := make([]Change, 0, len(p.steps))
	for _, s := range p.steps {
		if s.apply != nil && !dryRun {
			if err := s.apply(ctx); err != nil {
				return done, fmt.Errorf("%s %s %s: %w", s.change.Action, s.change.Resource, s.change.Name, err)
			}
		}
		done = append(done, s.change)
	}
	return done, nil
}

// Merge appends one queue's changes to those of others, so that a resource
// which they share appears once.
func Merge(changes, more []Change) []Change {
	earlier := len(changes)
	for _, change := range more {
		i := slices.IndexFunc(changes[:earlier], func(c Change) bool { return c.Resource == change.Resource && c.Name == change.Name })
		switch {
		case i < 0 || (change.Resource == "subscription" && change.Action != Keep): // each queue may have its own topic
			changes = append(changes, change)
		case changes[i].Action == Keep:
			changes[i] = change
		case change.Action != Keep:
			for _, detail := range change.Details {
				if !slices.Contains(changes[i].Details, detail) {
					changes[i].Details = append(changes[i].Details, detail)
				}
			}
		}
	}
	return changes
}
