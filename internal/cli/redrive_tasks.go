package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/redrive"
)

func newRedriveStatusCommand(a *app) *cobra.Command {
	var r ops.RedriveRequest
	var watch bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the latest redrive and its move tasks, or follow the running task",
		Example: `  sqsward redrive status --queue jobs
  sqsward redrive status --queue jobs --watch
  sqsward redrive status --queue jobs --guard`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.redriveStatus(cmd.Context(), r, watch || r.Guarded)
		},
	}
	cmd.Flags().BoolVar(&watch, "watch", false, "Watch the running task and give a verdict, without changing anything.")
	cmd.Flags().BoolVar(&r.Guarded, "guard", false, "Follow the running task under the guard, which may cancel and restart it.")
	addGuardFlags(cmd, &r)
	return a.share(withJSON|withStore, cmd)
}

func (a *app) redriveStatus(ctx context.Context, asked ops.RedriveRequest, following bool) error {
	if err := checkGuardFlags(asked.Config); err != nil {
		return err
	}
	if asked.Strict && !following {
		return problem.Invalidf("--strict needs a verdict: add --watch or --guard")
	}
	view := &redriveView{app: a}
	r, err := a.ops.Redrive(ctx, asked, a.hooks(), view.post)
	if err != nil {
		return err
	}
	if following {
		if err := view.followTask(ctx, r, asked.Guarded); !errors.Is(err, redrive.ErrNoTask) {
			return err
		}
		a.notef("No move task is running.")
	}
	tasks, err := r.Tasks(ctx)
	if err != nil {
		return err
	}
	latest := r.Latest(ctx)
	if latest != nil && !a.json {
		fmt.Fprintf(a.stdout, "Redrive: %s.\n\n", termtext.Line(a.describeRedrive(latest, r.Ref, len(tasks) > 0 && tasks[0].Active())))
	}
	if err := a.printTasks(tasks, latest, following); err != nil || !asked.Strict {
		return err
	}
	return problem.Troublef("no move task was running, so there is no verdict")
}

func (v *redriveView) followTask(ctx context.Context, r *ops.Redrive, takeOver bool) error {
	if takeOver {
		outliveTerminal()
		result, err := v.follow(ctx, r.Guard)
		return v.end(r, result, err)
	}
	result, err := v.follow(ctx, r.Watch)
	if ctx.Err() == nil {
		return v.end(r, result, err)
	}
	v.app.notef("Stopped watching. The move task was not cancelled.")
	return nil
}

// printTasks keeps to one line of JSON where a stream of events was asked for.
func (a *app) printTasks(tasks []redrive.Task, latest *ops.RedriveState, asEvent bool) error {
	fields := map[string]any{"tasks": tasks}
	if latest != nil {
		fields["redrive"] = latest
	}
	switch {
	case a.json && asEvent:
		fields["event"], fields["time"] = "tasks", time.Now().UTC()
		return a.printJSONLine(fields)
	case a.json:
		return a.printJSON(fields)
	case len(tasks) == 0:
		fmt.Fprintln(a.stdout, "There are no recent move tasks.")
		return nil
	}
	rows := make([][]string, len(tasks))
	for i, task := range tasks {
		rate, destination := "automatic", "its source"
		if task.Rate > 0 {
			rate = fmt.Sprintf("%d/s", task.Rate)
		}
		if task.DestinationARN != "" {
			destination = task.DestinationARN[strings.LastIndexByte(task.DestinationARN, ':')+1:]
		}
		rows[i] = []string{task.Started.Format(time.RFC3339), task.Status, movedOf(task.Moved, task.ToMove), rate, destination}
	}
	a.stdout.table([]string{"STARTED", "STATUS", "MOVED", "RATE", "TO"}, rows, nil)
	for _, task := range tasks {
		if task.Advice != "" {
			fmt.Fprintf(a.stdout, "\nThe task of %s failed (%s): %s.\n", task.Started.Format(time.RFC3339), termtext.Line(task.FailureReason), task.Advice)
		}
	}
	if tasks[0].Advice != "" {
		fmt.Fprintln(a.stdout, "To redrive again, use sqsward redrive start. Add --to QUEUE to name a destination.")
	}
	return nil
}

// describeRedrive tells of a redrive as a whole, where SQS knows only of its tasks.
func (a *app) describeRedrive(r *ops.RedriveState, ref ops.Ref, taskActive bool) string {
	text := "moved " + movedOf(r.Moved, r.ToMove)
	if r.Canary > 0 {
		text += fmt.Sprintf(" (%s as a canary, not included in the move tasks' counts)", termtext.Count(r.Canary))
	}
	if r.Verdict == "" && r.State == ops.RedriveEnded {
		text = r.Reason
	}
	text += ", started " + r.Started.Local().Format(statusTimeLayout)
	if r.By != "" {
		text += " by " + r.By
	}
	selector, to := a.dlqSelector(ref), ""
	if r.To != "" {
		to = " " + flagToPaste("--to", r.To)
	}
	switch {
	case r.State == ops.RedriveAbandoned && taskActive:
		return fmt.Sprintf("abandoned, %s; the command that started it has died and its move task is running with no guard; take it over with sqsward redrive status %s --guard", text, selector)
	case r.State == ops.RedriveAbandoned:
		return fmt.Sprintf("abandoned, %s; the command that started it died before giving a verdict; move the rest with sqsward redrive start %s%s", text, selector, to)
	case r.State == ops.RedriveRunning && r.Hold != "":
		return fmt.Sprintf("running (%s), %s", briefly(redrive.Hold(r.Hold)), text)
	case r.State == ops.RedriveRunning:
		return "running, " + text
	case r.Verdict == "":
		return text
	}
	return fmt.Sprintf("%s, %s", r.Verdict, text)
}

func movedOf(moved, total int) string { return termtext.Count(moved) + " of " + termtext.Count(total) }

func newRedriveCancelCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel",
		Short: "End the running redrive, and cancel its move task",
		Long: `Cancel the running move task, and wait for its final status. SQS goes on moving
messages for a few seconds, and what has moved stays moved. A redrive that shares
the store is ended even while it is between two tasks.`,
		Example: "  sqsward redrive cancel --queue jobs",
		RunE: func(cmd *cobra.Command, _ []string) error {
			r, err := a.ops.Redrive(cmd.Context(), ops.RedriveRequest{DryRun: a.dryRun, Reason: a.reason}, a.hooks(), nil)
			if err != nil {
				return err
			}
			result, err := r.CancelActive(cmd.Context())
			switch task := result.Task; {
			case err != nil:
				return err
			case a.json:
				return a.printJSON(result)
			case task == nil && result.Redrive != nil && a.dryRun:
				fmt.Fprintf(a.stdout, "Would end the redrive that has moved %s.\n", movedOf(result.Redrive.Moved, result.Redrive.ToMove))
			case result.Redrive != nil && !a.dryRun:
				fmt.Fprintf(a.stdout, "The redrive is cancelled, with %s moved.\n", movedOf(result.Redrive.Moved, result.Redrive.ToMove))
			case task == nil:
				fmt.Fprintln(a.stdout, "No move task is running. A paused redrive that uses another store cannot be seen from here: to stop one, press Ctrl-C where it is running.")
			case a.dryRun:
				fmt.Fprintf(a.stdout, "Would cancel the task that has moved %s.\n", movedOf(task.Moved, task.ToMove))
			default:
				fmt.Fprintf(a.stdout, "The task is %s, with %s moved.\n", termtext.Line(task.Status), movedOf(task.Moved, task.ToMove))
			}
			return nil
		},
	}
	return a.share(withJSON|withStore|withDryRun|withReason|ignoringYes, cmd)
}
