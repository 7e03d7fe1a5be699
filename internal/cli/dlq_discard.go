package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/archive"
	"github.com/sqsward/sqsward/internal/dlq/sink"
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
	a.addYes(cmd)
	a.addDryRun(cmd)
	return a.triageCommand(cmd, func(ctx context.Context, t *triage) error { return t.discard(ctx, *file) })
}

// discarding is the archive of a discard. It also checks for half-finished
// workflows, since the letters of later rounds pass no review.
type discarding struct {
	*triage
	*archive.File
	path       string
	workflows  *dlq.Workflows
	unfinished []dlq.Unfinished
}

func (d *discarding) Write(l dlq.Letter) error {
	d.workflows.Add(l)
	return d.File.Write(l)
}

func (t *triage) discard(ctx context.Context, path string) (err error) {
	if path == "-" || sink.IsS3(path) {
		return usageErrorf("--file must be a file on this machine, which can be synced before anything is deleted")
	}
	if isFileOf(t.process.Stdout, path) || isFileOf(t.process.Stderr, path) {
		return usageErrorf("this command's output goes to %s, and would be written over the archive; name another file", path)
	}
	t.awaitCounts = true
	target, queue, err := t.oneDLQ(ctx)
	if err != nil {
		return err
	}
	d := &discarding{triage: t, path: cmp.Or(path, fmt.Sprintf("%s-discarded-%s.jsonl", queue.Name, time.Now().UTC().Format("20060102-150405")))}
	if d.File, err = archive.Append(d.path); err != nil {
		return usageError(err)
	}
	defer func() { err = errors.Join(err, d.Close()) }()
	var (
		plan    dlq.Plan
		outcome dlq.Outcome
	)
	view, err := t.scan(ctx, target, queue, func(ctx context.Context, scan *dlq.Scan) (err error) {
		d.workflows = t.workflowsIn(ctx, target, queue)
		outcome, err = scan.Discard(ctx, t.selection, d, func(p dlq.Plan) error {
			plan = p
			return d.review(ctx, plan)
		})
		return err
	})
	switch {
	case err != nil && outcome.Done+outcome.Undeleted == 0:
		return err
	case t.dryRun:
		return t.endDryRun(view, plan, "discarded")
	}
	d.warnOfWorkflows(context.WithoutCancel(ctx))
	return errors.Join(d.print(target, view, outcome), t.conclude(view, outcome, "discarded", err))
}

// isFileOf reports whether stream is redirected to the plain file at path.
func isFileOf(stream io.Writer, path string) bool {
	file, ok := stream.(*os.File)
	if !ok {
		return false
	}
	open, openErr := file.Stat()
	named, namedErr := os.Stat(path)
	return openErr == nil && namedErr == nil && named.Mode().IsRegular() && os.SameFile(open, named)
}

func (d *discarding) review(ctx context.Context, plan dlq.Plan) error {
	d.endProgress()
	sources := map[string]int{}
	causes, err := breakdown(plan, func(p dlq.Parcel) string {
		d.workflows.Add(p.Letter)
		if p.Source != "" {
			sources[p.Source]++
		}
		return p.Cause
	})
	if err != nil {
		return err
	}
	d.warnOfWorkflows(ctx)
	if len(sources) > 1 {
		d.warnf("these come from several queues: %s; --source selects one", describeCounts(sources))
	}
	what := fmt.Sprintf("%s from %s into %s [%s]", planSubject(plan), plan.View.DLQ, d.path, describeCounts(causes))
	switch {
	case d.dryRun:
		return cmp.Or(d.printPlan(plan, "Would discard "+what, false), errDryRun)
	case plan.Count == 0:
		return nil
	}
	return d.confirm(ctx, "Discard "+what+"?")
}

func (d *discarding) warnOfWorkflows(ctx context.Context) {
	const most = 20
	unfinished, err := d.workflows.Unfinished(ctx)
	if err != nil {
		d.warnf("a workflow could not be checked for half-finished work: %v", err)
	}
	var problems []dlq.Problem
	for _, u := range unfinished[:min(len(unfinished), most)] {
		problems = append(problems, dlq.Problem{ID: u.ID, Reason: "its workflow is half finished, and discarding it leaves in effect: " + strings.Join(u.Steps, ", ")})
	}
	d.warnProblems(problems, len(unfinished))
	d.unfinished = append(d.unfinished, unfinished...)
}

func (d *discarding) print(target *target, view dlq.View, outcome dlq.Outcome) error {
	if outcome.Selected == 0 {
		d.path = "" // no file was made
	}
	if d.json {
		return d.printJSON(struct {
			DryRun bool `json:"dry_run"`
			dlq.View
			dlq.Outcome
			File       string           `json:"file,omitempty"`
			Unfinished []dlq.Unfinished `json:"unfinished_workflows,omitempty"`
		}{false, view, outcome, d.path, d.unfinished})
	}
	if outcome.Selected > 0 {
		d.sayf("Discarded %s from %s. The archive is %s.", deadLetters(outcome.Done), view.DLQ, d.path)
		d.sayf("To put back all that it holds: %s", d.importCommand(target))
	}
	return nil
}

// importCommand undoes the discard.
func (d *discarding) importCommand(target *target) string {
	command := "sqsward dlq import " + target.dlqSelector()
	if d.cmd.Flags().Changed("store") { // or the failure records would go to another
		command += " " + flagToPaste("--store", d.cfg.Store.URL)
	}
	return command + " " + flagToPaste("--file", d.path)
}
