package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

func newPauseCommand(a *app) *cobra.Command {
	var length time.Duration
	cmd := &cobra.Command{
		Use:   "pause",
		Short: "Stop a queue's workers from taking messages",
		Long: `Stop every worker that shares the store from taking a queue's messages.

Running jobs finish, and no receive is used up. A worker that starts meanwhile
stays paused. The exit code is 3 unless there are workers and all confirm.`,
		Example: `  sqsward pause --queue jobs --for 30m --reason "database upgrade"`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("for") && length <= 0 {
				return problem.Invalidf("--for must be a time such as 30m; leave it out to pause until sqsward resume")
			}
			return a.setPause(cmd.Context(), a.ops.Pause, length)
		},
	}
	durationFlag(cmd, &length, "for", 0, "End the pause after this time. By default it lasts until sqsward resume.")
	return a.share(pauses, cmd)
}

const pauses = withJSON | withStore | withReason | withDryRun | ignoringYes

func newResumeCommand(a *app) *cobra.Command {
	return a.share(pauses, &cobra.Command{
		Use:     "resume",
		Short:   "Let a paused queue's workers take messages again",
		Example: "  sqsward resume --queue jobs",
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.setPause(cmd.Context(), a.ops.Resume, 0) },
	})
}

func (a *app) setPause(ctx context.Context, set func(context.Context, ops.PauseRequest, ops.Hooks) (ops.PauseResult, error), length time.Duration) error {
	result, err := set(ctx, ops.PauseRequest{For: length, Reason: a.reason, DryRun: a.dryRun}, a.hooks())
	if err != nil {
		return err
	}
	return a.printOrder(result, result.Summary(), result.Trouble)
}

// printOrder tells how the workers took an order, and fails with the trouble, if there is any.
func (a *app) printOrder(result any, summary, trouble string) error {
	if err := a.print(result, func() { a.sayf("%s", summary) }); err != nil || trouble == "" {
		return err
	}
	return problem.Troublef("%s", termtext.Line(trouble))
}
