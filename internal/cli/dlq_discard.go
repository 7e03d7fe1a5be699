package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
)

func newDLQDiscardCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "discard",
		Short: "Archive selected dead letters, then delete them",
		Long: `Archive selected dead letters, then delete them.

Nothing is deleted before the archive is synced to disk. dlq import undoes it.`,
		Example: `  sqsward dlq discard --queue jobs --cause http-400 --file archive.jsonl
  sqsward dlq discard --queue jobs --where '.test == true' --dry-run`,
	}
	file := cmd.Flags().String("file", "", "Append to this archive `file`. By default a new one here, named for the queue and the time.")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.discard(cmd.Context(), *file) }
	return a.share(readsLetters|changesLetters, cmd)
}

func (a *app) discard(ctx context.Context, path string) error {
	if err := a.checkArchive(path); err != nil {
		return err
	}
	var plan dlq.Plan
	hooks := a.scanHooks()
	hooks.Review = func(p ops.Plan) error {
		plan = p.Plan
		return a.reviewDiscard(ctx, plan, p.File)
	}
	result, err := a.ops.Discard(ctx, ops.DiscardRequest{Reading: a.reading, File: path, DryRun: a.dryRun, Reason: a.reason}, hooks)
	switch {
	case err != nil && result.Done+result.Undeleted == 0:
		return err
	case a.dryRun:
		return a.endDryRun(result.View, plan, "discarded")
	}
	return errors.Join(a.printDiscarded(result), a.conclude(result.View, result.Outcome, "discarded", err))
}

// checkArchive refuses a file to which the command's own output is redirected.
func (a *app) checkArchive(path string) error {
	named, _ := os.Stat(path) // nil if there is none yet
	for _, file := range []*os.File{a.stdout.file, a.stderr.file} {
		if open, err := file.Stat(); err == nil && open.Mode().IsRegular() && os.SameFile(open, named) {
			return problem.Invalidf("this command's output is redirected to %s, and would overwrite the archive; name another file", path)
		}
	}
	return nil
}

func (a *app) reviewDiscard(ctx context.Context, plan dlq.Plan, path string) error {
	causes, err := breakdown(plan, func(p dlq.Outgoing) string { return p.Cause })
	if err != nil {
		return err
	}
	sources, err := breakdown(plan, func(p dlq.Outgoing) string { return p.Source })
	if err != nil {
		return err
	}
	if delete(sources, ""); len(sources) > 1 {
		a.notef("These dead letters come from several queues: %s.", describeCounts(sources))
	}
	what := fmt.Sprintf("%s from %s into %s [%s]", planSubject(plan), plan.View.DLQ, path, describeCounts(causes))
	switch {
	case a.dryRun:
		return a.printPlan(plan, "Would discard "+what, false)
	case plan.Count == 0:
		return nil
	}
	return a.confirm(ctx, "Discard "+what+"?")
}

func (a *app) printDiscarded(result ops.Discarded) error {
	if a.json {
		return a.printJSON(result)
	}
	if result.Selected == 0 {
		return nil
	}
	undo := "sqsward dlq import " + a.dlqSelector(result.Ref)
	a.sayf("Discarded %s from %s. The archive is %s.", deadLetters(result.Done), result.DLQ, result.File)
	a.sayf("To put back all that it holds: %s %s", undo, flagToPaste("--file", result.File))
	return nil
}
