package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/evidence"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

type replayFlags struct {
	ops.ReplayRequest
	editCommand string
}

func addSendingFlags(cmd *cobra.Command, s *ops.Sending, defaultQueue string, defaultRate float64) {
	cmd.Flags().StringVar(&s.To, "to", "", "Send to this `queue`: a name, URL or ARN. By default, "+defaultQueue+".")
	cmd.Flags().Float64Var(&s.Rate, "rate", defaultRate, "Send at most this `number` of messages a second; 0 is no limit.")
}

func newDLQReplayCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Send selected dead letters back, edited if need be",
		Long: `Send selected dead letters back, edited if need be.

Each is deleted only after SQS has accepted its copy. Workers that share the
store report on each copy, and a group in which too many fail is left. Exit code 3
means that some were left behind, or failed again.`,
		Example: `  sqsward dlq replay --queue jobs --cause http-410 --canary 5 --reason "fixed in 2.3.1"
  sqsward dlq replay --queue jobs --cause http-422 --edit '.country = "GB"' --dry-run
  sqsward dlq replay --queue jobs --edit-command ./repair.py --limit 10
  sqsward dlq replay --queue jobs --since 1h --to jobs-debug --rate 5 --yes
  sqsward dlq replay --dlq resize-dlq --to lambda:resize`,
	}
	var flags replayFlags
	addSendingFlags(cmd, &flags.Sending, "each message's own source", ops.DefaultReplayRate)
	cmd.Flags().Lookup("to").Usage += " lambda:NAME, or a function's ARN, invokes that function."
	cmd.Flags().StringVar(&flags.Edit, "edit", "", "Change each body with a `jq` expression, leaving all other bytes alone.")
	cmd.Flags().StringVar(&flags.editCommand, "edit-command", "", "Pipe each body through this shell `command`. It also runs in a dry run.")
	onlyOnce(cmd, "edit", "join changes with |")
	onlyOnce(cmd, "edit-command", "join commands with |")
	cmd.MarkFlagsMutuallyExclusive("edit", "edit-command")
	durationFlag(cmd, &flags.Settle, "settle", ops.DefaultSettle(0), "Watch this long afterwards for messages that fail again. With --canary the default is 1m.")
	cmd.Flags().IntVar(&flags.Canary, "canary", 0, "Send `N` of each group first, and its others only if those succeed.")
	toleranceFlag(cmd, &flags.Tolerance)
	cmd.Flags().StringVar(&flags.Archive, "archive", "", "Append the originals of what is edited or goes to a function to this `file`. By default a new one in the state directory.")
	cmd.Flags().StringVar(&flags.Workflows, "workflows", "", "What an edit does to a half-finished workflow: restart undoes it and starts afresh; resume goes on from its saved state.")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.replay(cmd.Context(), flags) }
	return a.share(readsLetters|changesLetters, cmd)
}

func (a *app) replay(ctx context.Context, flags replayFlags) (err error) {
	var editor ops.Editor
	if flags.editCommand != "" {
		if editor, err = commandEditor(flags.editCommand, a.process.Env); err != nil {
			return problem.Invalid(err)
		}
	}
	if err := a.checkArchive(flags.Archive); err != nil {
		return err
	}
	if flags.Canary > 0 && !a.cmd.Flags().Changed("settle") {
		flags.Settle = ops.DefaultSettle(flags.Canary)
	}
	var plan dlq.Plan
	hooks := a.scanHooks()
	hooks.Review = func(p ops.Plan) error {
		plan = p.Plan
		return a.reviewReplay(ctx, plan, flags.Edit != "" || editor != nil, flags.Canary)
	}
	flags.Reading, flags.DryRun, flags.Reason, flags.EditNote = a.reading, a.dryRun, a.reason, flags.editCommand
	result, err := a.ops.Replay(ctx, flags.ReplayRequest, hooks, editor)
	a.warnOfDuplicates(result.Outcome)
	switch {
	case err != nil && len(result.Copies) == 0:
		return err
	case a.dryRun:
		return a.endDryRun(result.View, plan, "replayed")
	}
	return errors.Join(a.printReplayed(result), stopped(result), a.conclude(result.View, result.Outcome, "replayed", err), failedAgain(result))
}

func (a *app) reviewReplay(ctx context.Context, plan dlq.Plan, editing bool, canary int) error {
	if !a.dryRun && (a.yes || plan.Count == 0) {
		return nil
	}
	edited := 0
	destinations, err := breakdown(plan, func(p dlq.Outgoing) string {
		if p.Edited != "" {
			edited++
		}
		return p.To.Name
	})
	if err != nil {
		return err
	}
	what := fmt.Sprintf("%s from %s to %s", planSubject(plan), plan.View.DLQ, describeCounts(destinations))
	if editing {
		what += fmt.Sprintf(", %s of them changed by the edit", termtext.Count(edited))
	}
	if canary > 0 && canary < plan.Count {
		what += fmt.Sprintf(", with a canary of %s from each group", termtext.Count(canary))
	}
	if a.dryRun {
		return a.printPlan(plan, "Would replay "+what, editing)
	}
	a.warnProblems(plan.Problems, plan.Skipped)
	return a.confirm(ctx, "Replay "+what+"?")
}

func (a *app) printReplayed(result ops.Replayed) error {
	if a.json {
		return a.printJSON(result)
	}
	if len(result.Copies) > 0 {
		a.sayf("Replayed %s from %s to %s.", deadLetters(len(result.Copies)), result.DLQ, describeCounts(result.Destinations))
	}
	if result.Archive != "" {
		a.sayf("The originals are in %s.", result.Archive)
	}
	a.printOutcomes(result)
	if result.Stopped != "" || len(result.FailedAgain) > 0 {
		a.printGroups(result.Groups, ops.Ref{DLQ: result.DLQ})
	}
	return nil
}

// printOutcomes lists the first copies that are not known to have succeeded.
func (a *app) printOutcomes(result ops.Replayed) {
	const most = 20
	if result.Outcomes[dlq.Unknown] == len(result.Messages) {
		return
	}
	var counts []string
	for _, outcome := range slices.Sorted(maps.Keys(result.Outcomes)) {
		counts = append(counts, termtext.Count(result.Outcomes[outcome])+" "+outcome)
	}
	a.sayf("Outcomes so far: %s.", strings.Join(counts, ", "))
	var rows [][]string
	for _, c := range result.Messages {
		if len(rows) < most && (c.Outcome != string(evidence.Succeeded) || len(result.Messages) <= most) {
			rows = append(rows, []string{c.ID, c.CopyID, c.Outcome, c.NewCause})
		}
	}
	if len(rows) > 0 {
		a.stdout.table([]string{"DEAD LETTER", "COPY", "OUTCOME", "CAUSE"}, rows, nil)
	}
	if len(rows) < len(result.Messages) && result.HistoryID != "" {
		a.notef("For the outcome of any other message, run sqsward history ID%s", a.storeFlags())
	}
}

func stopped(result ops.Replayed) error {
	if result.Stopped == "" {
		return nil
	}
	return problem.Troublef("the replay was stopped automatically, because %s", result.Stopped)
}

func failedAgain(result ops.Replayed) error {
	failed := 0
	for _, n := range result.FailedAgain {
		failed += n
	}
	if failed == 0 {
		return nil
	}
	return problem.Troublef("%s came back to %s so far; %s of the %s replayed failed again, with %s", termtext.Count(result.CameBack), result.DLQ,
		termtext.Count(failed), termtext.Count(len(result.Copies)), describeCounts(result.FailedAgain))
}
