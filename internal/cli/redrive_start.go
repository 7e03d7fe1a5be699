package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/redrive"
)

func newRedriveStartCommand(a *app) *cobra.Command {
	r := ops.RedriveRequest{Guarded: true}
	var ramp, detach bool
	cmd := &cobra.Command{
		Use:   "start",
		Short: "Move the dead letters back at a limited rate, under a guard",
		Long: `Move the dead letters back at a limited rate, with SQS's own move task while all goes well.

A guard judges each group: the letters of one source queue with one error. It leaves
a group that fails again, goes on with the others, and ends with a verdict: healthy,
bounced or inconclusive. Workers that share the store report on each message. If the
DLQ is shared, --queue moves only that queue's letters, and --dlq moves all.
Ctrl-C cancels it. The exit code is 3 if the guard found trouble.`,
		Example: `  sqsward redrive start --queue jobs --dry-run
  sqsward redrive start --queue jobs --rate 50
  sqsward redrive start --queue jobs --canary 10 --rate 5 --ramp --max-rate 200
  sqsward redrive start --dlq jobs-dlq --to jobs-v2 --yes --json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkStartFlags(r, ramp, detach, cmd.Flags().Changed); err != nil {
				return err
			}
			if !ramp {
				r.Config.MaxRate = 0
			}
			r.Whole, r.Reason, r.DryRun = a.namesOnlyTheDLQ(), a.reason, a.dryRun
			return a.startRedrive(cmd.Context(), r, detach)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&r.Config.Rate, "rate", 10, "Move `N` messages a second, from 1 to 500.")
	flags.BoolVar(&ramp, "ramp", false, "Double the rate after each healthy stage, up to --max-rate.")
	flags.IntVar(&r.Config.MaxRate, "max-rate", redrive.RateLimit, "Ramp up to `N` messages a second.")
	flags.IntVar(&r.Config.Canary, "canary", 0, "Move `N` of each group first, and its others only if those succeed.")
	flags.StringVar(&r.To, "to", "", "Move every message to this `queue`, instead of back to its source.")
	flags.BoolVar(&detach, "detach", false, "Leave the task running, with no guard.")
	addGuardFlags(cmd, &r)
	return a.share(withJSON|withStore|changesLetters, cmd)
}

func checkStartFlags(r ops.RedriveRequest, ramp, detach bool, given func(flag string) bool) error {
	cfg := r.Config
	switch {
	case cfg.Rate < 1 || cfg.Rate > redrive.RateLimit:
		return problem.Invalidf("--rate is %d: use 1 to %d", cfg.Rate, redrive.RateLimit)
	case given("max-rate") && !ramp:
		return problem.Invalidf("--max-rate works only with --ramp: add --ramp, or use --rate for a constant rate")
	case cfg.MaxRate < cfg.Rate || cfg.MaxRate > redrive.RateLimit:
		return problem.Invalidf("--max-rate is %d: use %d (the --rate) to %d", cfg.MaxRate, cfg.Rate, redrive.RateLimit)
	case cfg.Canary < 0:
		return problem.Invalidf("--canary is %d: use a number of messages, such as 10", cfg.Canary)
	case detach && (ramp || cfg.Canary > 0 || r.Strict || given("tolerance") || given("max-backlog")):
		return problem.Invalidf("--detach leaves no guard running, so it cannot be combined with --canary, --ramp, --strict, --tolerance or --max-backlog")
	}
	return checkGuardFlags(cfg)
}

func (a *app) startRedrive(ctx context.Context, asked ops.RedriveRequest, detach bool) error {
	view := &redriveView{app: a}
	r, err := a.ops.Redrive(ctx, asked, a.hooks(), view.post)
	if err != nil {
		return err
	}
	plan, start, err := r.Approve(ctx, a.hooks(), view.showPlan)
	if !start {
		if err == nil && !a.dryRun {
			view.event("result", redrive.Result{Verdict: redrive.Healthy, Reason: plan.DLQ + " holds nothing to move"})
		}
		return err
	}
	if !detach {
		outliveTerminal()
		result, err := view.follow(ctx, r.Run)
		return view.end(r, result, err)
	}

	task, err := r.StartUnguarded(ctx)
	if err != nil {
		return err
	}
	view.event("detached", map[string]any{"task": task})
	view.printf("Started a task at %d a second, with no guard. Follow it with: sqsward redrive status %s --watch (or --guard)\n", plan.Rate, a.dlqSelector(r.Ref))
	return nil
}
