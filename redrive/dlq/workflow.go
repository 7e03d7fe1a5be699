package dlq

import (
	"context"
	"time"

	"github.com/sqsward/sqsward/worker"
)

// Workflow is how far a workflow has got.
type Workflow struct {
	// Status is running, done, undoing, undone or stuck.
	Status    string
	UpdatedAt time.Time
	Steps     []Step
	// Failures is its error log, oldest first. The Cause of an undo's begins with "undo: ".
	Failures []Failure
}

// Step is one step of a workflow.
type Step struct {
	Name string
	// Status is pending, started, done, failed, undone or stuck.
	Status string
}

// Workflow finds a workflow of the source queue by its idempotency key and its
// Name, which is usually empty. It is nil if the workflow has not begun, or its
// checkpoint has expired. It reads only the store, and hides no message.
func (q *Queue) Workflow(ctx context.Context, key, name string) (*Workflow, error) {
	saved, err := q.ops.Workflow(ctx, key, name)
	if saved == nil {
		return nil, explain(err)
	}
	w := &Workflow{Status: string(saved.Status), UpdatedAt: saved.UpdatedAt}
	for _, step := range saved.Steps {
		w.Steps = append(w.Steps, Step{Name: step.Name, Status: string(step.Status)})
	}
	for _, e := range saved.Errors {
		if e.Undo {
			e.Cause = "undo: " + e.Cause
		}
		w.Failures = append(w.Failures, Failure{Time: e.Time, Class: worker.Class(e.Class), Cause: e.Cause, Step: e.Step, Error: e.Error})
	}
	return w, nil
}
