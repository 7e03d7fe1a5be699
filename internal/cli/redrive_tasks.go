package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/redrive"
)

type redriveStatus struct {
	app             *app
	watch, takeOver bool
	guard           guardFlags
}

func newRedriveStatusCommand(a *app) *cobra.Command {
	s := &redriveStatus{app: a}
	cmd := &cobra.Command{
		Use:   "status",
		Short: "List recent move tasks, or follow the one that is running",
		Example: `  sqsward redrive status --queue jobs
  sqsward redrive status --queue jobs --watch
  sqsward redrive status --queue jobs --guard`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.run(cmd.Context()) },
	}
	cmd.Flags().BoolVar(&s.watch, "watch", false, "Follow the running task to a verdict, changing nothing.")
	cmd.Flags().BoolVar(&s.takeOver, "guard", false, "Follow the running task under the guard, which may cancel and restart it.")
	s.guard.addTo(cmd)
	a.addJSON(cmd)
	return cmd
}

func (s *redriveStatus) run(ctx context.Context) error {
	a := s.app
	cfg, err := s.guard.config()
	if err != nil {
		return err
	}
	view := a.newRedriveView()
	r, err := a.ops.Redrive(ctx, ops.RedriveRequest{Config: cfg, Guarded: s.takeOver}, a.hooks(), view.post)
	if err != nil {
		return err
	}
	following := s.watch || s.takeOver
	if following {
		if err := s.follow(ctx, r, view); !errors.Is(err, redrive.ErrNoTask) {
			return err
		}
		a.notef("No move task is running.")
	}
	tasks, err := r.Tasks(ctx)
	if err != nil {
		return err
	}
	return a.printTasks(tasks, following)
}

func (s *redriveStatus) follow(ctx context.Context, r *ops.Redrive, view *redriveView) error {
	if s.takeOver {
		outliveTerminal()
		return view.end(view.follow(ctx, r.Guard))
	}
	result, err := view.follow(ctx, r.Watch)
	if ctx.Err() == nil {
		return view.end(result, err)
	}
	view.bar.finish()
	s.app.notef("Stopped watching. The task was left alone.")
	return nil
}

// printTasks keeps to one line of JSON where a stream of events was asked for.
func (a *app) printTasks(tasks []redrive.Task, asEvent bool) error {
	switch {
	case a.json && asEvent:
		return a.printJSONLine(map[string]any{"event": "tasks", "time": time.Now().UTC(), "tasks": tasks})
	case a.json:
		return a.printJSON(map[string]any{"tasks": tasks})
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
	fmt.Fprint(a.stdout, a.stdout.table([]string{"STARTED", "STATUS", "MOVED", "RATE", "TO"}, rows))
	for _, task := range tasks {
		if task.Advice != "" {
			fmt.Fprintf(a.stdout, "\nThe task of %s failed (%s): %s.\n", task.Started.Format(time.RFC3339), termtext.Line(task.FailureReason), task.Advice)
		}
	}
	return nil
}

func movedOf(moved, total int) string { return termtext.Count(moved) + " of " + termtext.Count(total) }

func newRedriveCancelCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel",
		Short: "Cancel the running move task",
		Long: `Cancel the running move task, and wait for its final status. SQS goes on moving
messages for a few seconds, and what has moved stays moved.`,
		Example: "  sqsward redrive cancel --queue jobs",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			r, err := a.ops.Redrive(cmd.Context(), ops.RedriveRequest{DryRun: a.dryRun}, a.hooks(), nil)
			if err != nil {
				return err
			}
			task, err := r.CancelActive(cmd.Context())
			switch {
			case err != nil:
				return err
			case a.json:
				return a.printJSON(map[string]any{"task": task, "dry_run": a.dryRun})
			case task == nil:
				fmt.Fprintln(a.stdout, "No move task is running. A guarded redrive has none while it pauses: to stop one, interrupt its command.")
			case a.dryRun:
				fmt.Fprintf(a.stdout, "Would cancel the task that has moved %s.\n", movedOf(task.Moved, task.ToMove))
			default:
				fmt.Fprintf(a.stdout, "The task is %s, with %s moved.\n", termtext.Line(task.Status), movedOf(task.Moved, task.ToMove))
			}
			return nil
		},
	}
	a.addJSON(cmd)
	a.addDryRun(cmd)
	// Stopping never asks, but a script may pass --yes to every command.
	a.addYes(cmd)
	cmd.Flags().Lookup("yes").Hidden = true
	return cmd
}
