package cli

import (
	"cmp"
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

func newDLQHealCommand(a *app) *cobra.Command {
	var r ops.HealRequest
	cmd := &cobra.Command{
		Use:   "heal",
		Short: "Send back the dead letters that a new release has fixed",
		Long: `Send back the dead letters that a new release has fixed. It is safe to run after
every deployment, or on a schedule.

For each group that failed under an earlier release than the one now running, it
sends a canary of at most five, and the rest only if those succeed. A group that
fails again is left until the next release. It never edits or discards, and never
sends a cancelled job. Exit code 3 means that letters are left.`,
		Example: `  sqsward dlq heal --queue jobs --dry-run
  sqsward dlq heal --queue jobs --yes
  sqsward dlq heal --queue jobs --yes --archive s3://acme-archive/jobs`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case r.Rate < 1 || r.Rate > redrive.RateLimit:
				return problem.Invalidf("--rate is %d: use 1 to %d", r.Rate, redrive.RateLimit)
			case r.Settle < time.Second || r.Settle > 36*time.Hour:
				return problem.Invalidf("--settle is %s: use 1s to 36h", termtext.Duration(r.Settle))
			}
			r.Whole, r.DryRun, r.Reason = a.namesOnlyTheDLQ(), a.dryRun, a.reason
			return a.heal(cmd.Context(), r)
		},
	}
	cmd.Flags().IntVar(&r.Rate, "rate", 10, "Send `N` messages a second, from 1 to 500.")
	cmd.Flags().StringVar(&r.Archive, "archive", "", "Also export the letters that will expire within two days, each once, to this `file` or s3://BUCKET/PREFIX.")
	durationFlag(cmd, &r.Settle, "settle", time.Minute, "How long a canary that is being retried may take to recover.")
	return a.share(withJSON|withStore|changesLetters|noEmptyFlags, cmd)
}

func (a *app) heal(ctx context.Context, r ops.HealRequest) error {
	view := &redriveView{app: a, silent: a.json}
	ctx, restore := a.surviveHangUp(ctx)
	defer restore()
	var result ops.Healed
	_, err := view.follow(ctx, func(ctx context.Context) (_ redrive.Result, err error) {
		result, err = a.ops.Heal(ctx, r, a.hooks(), a.printHealPlan, view.post)
		return redrive.Result{}, err
	})
	if err != nil && result.Sent+result.Archived == 0 {
		return err
	}
	err = errors.Join(err, a.print(result, func() { a.printHealed(result) }))
	return cmp.Or(err, result.Trouble())
}

func (a *app) printHealPlan(plan ops.Healed) {
	if a.json || len(plan.Groups) == 0 {
		return
	}
	var rows [][]string
	for _, g := range plan.Groups {
		action := "leave: " + g.Why
		if g.Send > 0 {
			action = fmt.Sprintf("try %s under release %s", termtext.Count(g.Send), g.Running)
		}
		rows = append(rows, []string{g.Source, g.Key, termtext.Truncate(g.Error, groupWidth), termtext.Count(g.Letters), strings.Join(g.FailedUnder, ", "), action})
	}
	a.stdout.table([]string{"QUEUE", "KEY", "GROUP", "LETTERS", "FAILED UNDER", "PLAN"}, rows, nil)
}

func (a *app) printHealed(result ops.Healed) {
	switch moved := result.Redrive; {
	case moved != nil:
		a.printGroups(moved.Groups, ops.Ref{DLQ: result.DLQ})
		a.sayf("Sent %s back; %s succeeded. Verdict: %s, because %s.", deadLetters(result.Sent), termtext.Count(moved.Succeeded), moved.Verdict, moved.Reason)
	case result.Why != "":
		a.sayf("Nothing was sent, because %s.", result.Why)
	default:
		a.sayf("Would send a canary of up to %d of each group to try, and the rest of each group whose canary succeeds.", ops.HealCanary)
	}
	switch {
	case result.Archived > 0 && result.DryRun:
		a.sayf("Would archive %s that will expire within two days.", deadLetters(result.Archived))
	case result.Archived > 0:
		a.sayf("Archived %s that will expire within two days, in %s.", deadLetters(result.Archived), result.Archive)
	}
}
