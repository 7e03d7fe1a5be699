package workflow

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/store/checkpoint"
	"github.com/sqsward/sqsward/worker"
)

var errConflict = misdeployed("workflow-conflict", errors.New(
	"another workflow has used this message's checkpoint, so this one was not run; give this one a Name of its own in its workflow.Config (or, if it is the same workflow, call workflow.New only once), and redrive the message"))

// work is one workflow on one body. A handler may ask for the same work twice,
// as a retry loop does, but other work under its key would be skipped as done.
type work struct {
	workflow   any
	bodyDigest string
}

// checkFit reports why this code cannot go on from the checkpoint.
func (r *run[S]) checkFit() error {
	if len(r.Steps) == 0 || r.Status == checkpoint.Undone {
		return nil
	}
	var stored []string
	for _, step := range r.Steps {
		stored = append(stored, step.Name)
	}
	names := r.config.names()
	if r.Status == checkpoint.Done {
		if !slices.ContainsFunc(stored, func(name string) bool { return slices.Contains(names, name) }) {
			// A deployment may have renamed the steps, and running them again would repeat finished work.
			r.env.Log.Warn("a workflow is skipped, as one with other steps has finished under its key; if it is a different workflow, give it a Name",
				"message_id", r.message.ID, "finished_steps", stored, "steps", names)
		}
		return nil
	}
	if len(stored) > len(names) || !slices.Equal(stored, names[:len(stored)]) {
		return mismatch(fmt.Errorf("the workflow began with the steps [%s], and now has [%s]", strings.Join(stored, " "), strings.Join(names, " ")))
	}
	if _, err := decodeState[S](r.State); err != nil {
		return mismatch(fmt.Errorf("the workflow's stored state no longer fits its type: %w", err))
	}
	return nil
}

// mismatch is retried, because in a rolling deployment the next receive may
// reach a worker whose code fits.
func mismatch(err error) error {
	return &failure.Note{
		Err:   fmt.Errorf("%w; redrive it to the code that began it, or finish or undo its steps by hand and send it under a new key", err),
		Class: string(worker.ClassTransient),
		Cause: "checkpoint-mismatch",
	}
}
