package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/alarms"
	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/setup/plan"
	"github.com/sqsward/sqsward/internal/setup/provision"
	"github.com/sqsward/sqsward/internal/store/storeurl"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

func newSetupCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Make or mend a queue, its dead-letter queue and its alarms",
		Long: `Make or mend a queue, its dead-letter queue and its alarms.

It is safe to run again, and on queues that are in use: what works is changed only
by a setting that you give. A name that ends in .fifo makes a FIFO queue.`,
		Example: `  sqsward setup --queue jobs --subscribe oncall@example.com
  sqsward setup --queue orders.fifo --max-receives 8 --kms-key alias/orders --dry-run
  sqsward setup --queue jobs --emit terraform > queues.tf
  sqsward setup --queue jobs --emit iam | jq .worker`,
		Args: cobra.NoArgs,
	}
	a.bind(cmd, "max-receives", "setup.max_receives")
	a.bind(cmd, "visibility", "setup.visibility")
	a.bind(cmd, "retention", "setup.retention")
	a.bind(cmd, "dlq-retention", "setup.dlq_retention")
	a.bind(cmd, "kms-key", "setup.kms_key")
	a.bind(cmd, "content-dedup", "setup.content_dedup")
	a.bind(cmd, "store", "store.url")
	a.bindAlarmFlags(cmd)
	a.bindOff(cmd, "no-alarms", "setup.alarms", "Leave out the alarms, their topic and the dashboard.")
	emit := cmd.Flags().String("emit", "", "Change nothing, and print a `format` instead: cloudformation, terraform or iam.")
	a.addDryRun(cmd)
	a.addJSON(cmd)
	a.addYes(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		for _, flag := range []string{"subscribe", "topic", "max-age"} {
			if !a.cfg.Setup.Alarms && cmd.Flags().Changed(flag) {
				return usageErrorf("--%s would do nothing, as --no-alarms or setup.alarms leaves the alarms out", flag)
			}
		}
		format := strings.ToLower(*emit)
		if a.cfg.Setup.Alarms && format != "iam" {
			if err := a.requireSecrets("alarms"); err != nil {
				return err
			}
		}
		store, err := storeurl.Parse(a.cfg.Store.URL)
		if err != nil {
			return usageError(err)
		}
		if cmd.Flags().Changed("emit") {
			return blameSpec(a.emit(cmd.Context(), format, store.Table))
		}
		return a.setup(cmd.Context(), store.Table)
	}
	return cmd
}

func (a *app) setup(ctx context.Context, table string) error {
	options := provision.Options{DryRun: a.dryRun, Confirm: func(loss string) error { return a.confirm(ctx, loss+" Go on?") }}
	changes, err := a.changeEach(ctx, func(t *target, spec provision.Spec) ([]plan.Change, error) {
		if !a.cfg.Setup.Alarms {
			spec.Alarms = nil
		}
		if provision.KeyIsMissing(ctx, t.aws, spec.KMSKey) {
			a.warnf("there is no KMS key %s in %s, and every send to %s will fail until there is", spec.KMSKey, t.aws.Region, t.name())
		}
		return provision.Apply(ctx, t.aws, spec, options)
	})
	if err != nil || table == "" {
		return a.reportChanges(changes, err)
	}
	cfg, err := a.awsConfig(ctx)
	if err != nil {
		return a.reportChanges(changes, err)
	}
	made, err := provision.ApplyTable(ctx, cfg, table, a.dryRun)
	return a.reportChanges(append(changes, made...), blameSpec(err))
}

// takeDLQ returns --dlq, and stops it from standing in for the configured
// queues. A command that acts on sources takes it as the DLQ that they share.
func (a *app) takeDLQ() queueinfo.Address {
	dlq := addressOf(a.cfg.DLQ)
	if a.cfg.Queue == "" {
		a.cfg.DLQ = ""
	}
	return dlq
}

// selectSources makes a --dlq that is given alone stand for the queues that use it.
func (a *app) selectSources(ctx context.Context) error {
	if a.cfg.DLQ == "" || len(a.cfg.Selected()) > 0 {
		return nil
	}
	return a.eachTarget(ctx, func(t *target) error {
		dlqURL, err := t.queueURL(ctx, a.cfg.DLQ)
		if err != nil {
			return err
		}
		sources, err := queueinfo.Sources(ctx, t.sqs, dlqURL)
		if err == nil && len(sources) == 0 {
			return usageErrorf("no queue has %s as its dead-letter queue: name the source with --queue", t.name())
		}
		for _, source := range sources {
			a.cfg.Queues = append(a.cfg.Queues, config.Queue{Queue: source, Weight: 1, Worker: a.cfg.Worker})
		}
		return err
	})
}

// spec is what the configuration asks of one source queue.
func (a *app) spec(queue, dlq queueinfo.Address) (provision.Spec, error) {
	settings := a.cfg.Setup
	differ := func(x, y string) bool { return x != "" && y != "" && x != y }
	if differ(queue.Region, dlq.Region) || differ(queue.Account, dlq.Account) {
		return provision.Spec{}, usageErrorf("a dead-letter queue must be in the account and Region of its source; check --dlq")
	}
	return provision.Spec{
		Queue: queue, DLQ: dlq.Name,
		MaxReceives: settings.MaxReceives, Visibility: settings.Visibility,
		Retention: settings.Retention, DLQRetention: settings.DLQRetention,
		KMSKey: settings.KMSKey, ContentDedup: settings.ContentDedup,
		Alarms: &alarms.Config{
			Topic: a.cfg.Alarms.Topic, Subscribers: a.cfg.Alarms.Subscribe, MaxAge: a.cfg.Alarms.MaxAge,
			NoDashboard: !a.cfg.Alarms.Dashboard, DryRun: a.dryRun,
		},
	}, nil
}

// changeEach gathers the changes that do makes for every queue, also when it fails.
func (a *app) changeEach(ctx context.Context, do func(*target, provision.Spec) ([]plan.Change, error)) ([]plan.Change, error) {
	changes, dlq := []plan.Change{}, a.takeDLQ()
	err := a.eachTarget(ctx, func(t *target) error {
		spec, err := a.spec(t.address, dlq)
		if err != nil {
			return err
		}
		made, err := do(t, spec)
		changes = plan.Merge(changes, made)
		return blameSpec(err)
	})
	return changes, err
}

// blameSpec makes an impossible request a usage error.
func blameSpec(err error) error {
	if _, impossible := errors.AsType[plan.Refusal](err); impossible {
		return usageError(err)
	}
	return err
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
	for _, change := range changes {
		if change.Resource == "topic" && change.Action == plan.Create && len(a.cfg.Alarms.Subscribe) == 0 {
			a.warnf("nobody hears the alarms yet: run sqsward alarms apply with --subscribe you@example.com")
			return
		}
	}
}
