package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

type replayFlags struct {
	sending
	edit, editCommand string
	settle            time.Duration
}

// sending is where messages are sent, and how fast.
type sending struct {
	to   string
	rate float64
}

func (s *sending) addFlags(cmd *cobra.Command, defaultQueue string, defaultRate float64) {
	cmd.Flags().StringVar(&s.to, "to", "", "Send to this `queue`: a name, URL or ARN. By default, "+defaultQueue+".")
	cmd.Flags().Float64Var(&s.rate, "rate", defaultRate, "Send at most this `number` of messages a second; 0 is no limit.")
}

// destination is the zero Queue if none is named.
func (s sending) destination(ctx context.Context, from *target) (dlq.Queue, error) {
	if s.rate < 0 || math.IsNaN(s.rate) || math.IsInf(s.rate, 0) {
		return dlq.Queue{}, usageErrorf("--rate must be a number of messages a second, or 0 for no limit")
	}
	if s.to == "" {
		return dlq.Queue{}, nil
	}
	address, err := queueinfo.Parse(s.to)
	if err != nil {
		return dlq.Queue{}, usageErrorf("--to: %w", err)
	}
	if cmp.Or(address.Region, from.aws.Region) != from.aws.Region {
		return dlq.Queue{}, usageErrorf("--to is in %s and the dead letters are in %s; export them, then import with --region %[1]s", address.Region, from.aws.Region)
	}
	url, err := from.queueURL(ctx, s.to)
	return dlq.Queue{Name: address.Name, URL: url}, err
}

func newDLQReplayCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Send selected dead letters back, edited if need be",
		Long: `Send selected dead letters back, edited if need be.

Each is deleted only after SQS has accepted its copy. Exit code 3 means that
some were left behind, or failed again.`,
		Example: `  sqsward dlq replay --queue jobs --cause http-410
  sqsward dlq replay --queue jobs --cause http-422 --edit '.country = "GB"' --dry-run
  sqsward dlq replay --queue jobs --edit-command ./repair.py --limit 10
  sqsward dlq replay --queue jobs --since 1h --to jobs-debug --rate 5 --yes`,
	}
	var flags replayFlags
	flags.addFlags(cmd, "each message's own source", 50)
	cmd.Flags().StringVar(&flags.edit, "edit", "", "Change each body with a `jq` expression, leaving all other bytes alone.")
	cmd.Flags().StringVar(&flags.editCommand, "edit-command", "", "Pipe each body through this shell `command`. It also runs in a dry run.")
	onlyOnce(cmd, "edit", "join changes with |")
	onlyOnce(cmd, "edit-command", "join commands with |")
	cmd.MarkFlagsMutuallyExclusive("edit", "edit-command")
	durationFlag(cmd, &flags.settle, "settle", 3*time.Second, "Watch this long afterwards for messages that fail again.")
	a.addYes(cmd)
	a.addDryRun(cmd)
	return a.triageCommand(cmd, func(ctx context.Context, t *triage) error { return t.replay(ctx, flags) })
}

func (t *triage) replay(ctx context.Context, flags replayFlags) (err error) {
	replay := dlq.Replay{Selection: t.selection, Rate: flags.rate, Settle: flags.settle}
	if replay.Edit, err = t.editor(flags); err != nil {
		return usageError(err)
	}
	t.awaitCounts = true
	target, queue, err := t.oneDLQ(ctx)
	if err != nil {
		return err
	}
	if replay.To, err = flags.destination(ctx, target); err != nil {
		return err
	}
	if replay.To.URL == queue.URL {
		return usageErrorf("%s cannot be replayed into itself; leave out --to, or name another queue", queue.Name)
	}
	if target.address.Name != "" {
		replay.Source.Name = target.address.Name
		if replay.Source.URL, err = target.sourceURL(ctx); err != nil {
			return err
		}
	}
	var (
		plan   dlq.Plan
		result dlq.Replayed
	)
	view, err := t.scan(ctx, target, queue, func(ctx context.Context, scan *dlq.Scan) (err error) {
		replay.Review = func(p dlq.Plan) error {
			plan = p
			return t.reviewReplay(ctx, plan, replay.Edit != nil)
		}
		result, err = scan.Replay(ctx, replay)
		return err
	})
	switch {
	case err != nil && len(result.Copies) == 0:
		return err
	case t.dryRun:
		return t.endDryRun(view, plan, "replayed")
	}
	return errors.Join(t.printReplayed(view, result), t.conclude(view, result.Outcome, "replayed", err), failedAgain(view, result))
}

func (t *triage) reviewReplay(ctx context.Context, plan dlq.Plan, editing bool) error {
	t.endProgress()
	if !t.dryRun && (t.yes || plan.Count == 0) {
		return nil
	}
	edited := 0
	destinations, err := breakdown(plan, func(p dlq.Parcel) string {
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
	if t.dryRun {
		return cmp.Or(t.printPlan(plan, "Would replay "+what, editing), errDryRun)
	}
	t.warnProblems(plan.Problems, plan.Skipped)
	return t.confirm(ctx, "Replay "+what+"?")
}

func (t *triage) printReplayed(view dlq.View, result dlq.Replayed) error {
	if t.json {
		return t.printJSON(struct {
			DryRun bool `json:"dry_run"`
			dlq.View
			dlq.Replayed
		}{false, view, result})
	}
	if len(result.Copies) > 0 {
		t.sayf("Replayed %s from %s to %s.", deadLetters(len(result.Copies)), view.DLQ, describeCounts(result.Destinations))
	}
	return nil
}

func failedAgain(view dlq.View, result dlq.Replayed) error {
	failed := 0
	for _, n := range result.FailedAgain {
		failed += n
	}
	if failed == 0 {
		return nil
	}
	return troubleErrorf("%s came back to %s so far; %s of the %s replayed failed again, with %s", termtext.Count(result.CameBack), view.DLQ,
		termtext.Count(failed), termtext.Count(len(result.Copies)), describeCounts(result.FailedAgain))
}
