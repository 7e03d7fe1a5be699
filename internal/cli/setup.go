package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/setup/plan"
	"github.com/sqsward/sqsward/internal/setup/provision"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

func newSetupCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Create or fix a queue, its dead-letter queue and its alarms",
		Long: `Create or fix a queue, its dead-letter queue and its alarms.

It is safe to run again, and on queues that are in use: a working setting changes
only if you give a new value. A name that ends in .fifo makes a FIFO queue.`,
		Example: `  sqsward setup --queue jobs --subscribe oncall@example.com
  sqsward setup --queue orders.fifo --max-receives 8 --kms-key alias/orders --dry-run
  sqsward setup --queue jobs --emit terraform > queues.tf
  sqsward setup --queue jobs --emit iam | jq .worker`,
	}
	a.bind(cmd, "max-receives", "setup.max_receives")
	a.bind(cmd, "visibility", "setup.visibility")
	a.bind(cmd, "retention", "setup.retention")
	a.bind(cmd, "dlq-retention", "setup.dlq_retention")
	a.bind(cmd, "kms-key", "setup.kms_key")
	a.bind(cmd, "content-dedup", "setup.content_dedup")
	a.bindAlarmFlags(cmd)
	a.bindOff(cmd, "no-alarms", "setup.alarms", "Leave out the alarms, their topic and the dashboard.")
	emit := cmd.Flags().String("emit", "", "Change nothing, and print a `format` instead: cloudformation, terraform or iam.")
	functions := cmd.Flags().StringArray("function", nil, "With --emit iam, allow dlq replay to the Lambda function with this `ARN`. Can be repeated.")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		for _, flag := range []string{"subscribe", "topic", "max-age"} {
			if !a.cfg.Setup.Alarms && cmd.Flags().Changed(flag) {
				return problem.Invalidf("--%s would do nothing, as --no-alarms or setup.alarms leaves the alarms out", flag)
			}
		}
		if len(*functions) > 0 && !strings.EqualFold(*emit, "iam") {
			return problem.Invalidf("--function would do nothing without --emit iam")
		}
		if cmd.Flags().Changed("emit") {
			return a.emit(cmd.Context(), strings.ToLower(*emit), *functions)
		}
		return a.reportChanges(a.ops.Setup(cmd.Context(), a.dryRun, a.hooks()))
	}
	return a.share(withJSON|withStore|withYes|withDryRun, cmd)
}

// reportChanges prints what was done before err, and returns err.
func (a *app) reportChanges(changes []plan.Change, err error) error {
	if err != nil && len(changes) == 0 {
		return err
	}
	if a.json {
		return errors.Join(err, a.printJSON(map[string]any{"dry_run": a.dryRun, "changes": changes}))
	}
	changed := 0
	for _, change := range changes {
		style := a.stdout.faint
		if change.Action != plan.Keep {
			style = a.stdout.good
			changed++
		}
		fmt.Fprintf(a.stdout, "%s %-12s %s\n", style.Render(fmt.Sprintf("%-6s", change.Action)), change.Resource, termtext.Line(change.Name))
		for _, detail := range change.Details {
			fmt.Fprintln(a.stdout, strings.Repeat(" ", 21), a.stdout.faint.Render(termtext.Line(detail)))
		}
	}
	switch {
	case err != nil:
	case changed == 0:
		a.notef("Nothing to change.")
	case a.dryRun:
		a.notef("Dry run: %s to make, and none made.", termtext.Plural(changed, "change"))
	default:
		a.notef("Made %s.", termtext.Plural(changed, "change"))
		a.warnIfUnheard(changes)
	}
	return err
}

func (a *app) warnIfUnheard(changes []plan.Change) {
	unheard := func(q config.Queue) bool { return len(cmp.Or(q.Alarms, &a.cfg.Alarms).Subscribe) == 0 }
	queues := a.cfg.Selected()
	if len(queues) == 0 {
		queues = []config.Queue{{}} // only a dead-letter queue is named
	}
	for _, change := range changes {
		if change.Resource == "topic" && change.Action == plan.Create && slices.ContainsFunc(queues, unheard) {
			a.warnf("nobody is subscribed to the alarms yet: run sqsward alarms apply with --subscribe you@example.com")
			return
		}
	}
}

func (a *app) emit(ctx context.Context, format string, functions []string) error {
	template := map[string]func(io.Writer, provision.Stack) error{"cloudformation": provision.CloudFormation, "terraform": provision.Terraform}[format]
	switch {
	case format == "iam":
		policies, err := a.ops.Policies(ctx, a.hooks(), functions...)
		if err != nil {
			return err
		}
		return a.printJSON(policies)
	case template == nil:
		return problem.Invalidf("--emit takes cloudformation, terraform or iam, not %q", format)
	case a.json:
		return problem.Invalidf("--emit %s does not print JSON: leave --json out", format)
	}
	return a.ops.WriteTemplate(a.stdout, template)
}
