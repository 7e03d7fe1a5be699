package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/daemon"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

func newNotifyCommand(a *app) *cobra.Command {
	test := a.share(withJSON|withDryRun, &cobra.Command{
		Use:   "test",
		Short: "Send a test notice to each target",
		Long:  "Send a test notice to each target that is set under notify. Exits 3 if any delivery fails.",
		Example: `  sqsward notify test
  SQSWARD_NOTIFY_WEBHOOK_URL=http://127.0.0.1:8080/notices sqsward notify test --json`,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.testNotifications(cmd.Context()) },
	})
	cmd := &cobra.Command{Use: "notify", Short: "Check the worker's notifications", Example: "  sqsward notify test"}
	cmd.AddCommand(test)
	return cmd
}

func (a *app) testNotifications(ctx context.Context) error {
	trials, err := daemon.TryNotices(ctx, a.cfg, a.process.AWS, a.dryRun)
	if err != nil {
		return err
	}
	if err := a.print(map[string]any{"dry_run": a.dryRun, "targets": trials}, func() { a.printNotifyTrials(trials) }); err != nil {
		return err
	}
	if failed := slices.DeleteFunc(trials, func(t daemon.Trial) bool { return t.Error == "" }); len(failed) > 0 {
		return problem.Troublef("%s did not accept the notice", termtext.Plural(len(failed), "target"))
	}
	return nil
}

func (a *app) printNotifyTrials(trials []daemon.Trial) {
	for _, trial := range trials {
		outcome := "would be sent a notice"
		if trial.Sent {
			outcome = a.stdout.good.Render("sent")
		} else if trial.Error != "" {
			outcome = a.stdout.bad.Render("failed:") + " " + termtext.Line(trial.Error)
		}
		if len(trial.Queues) > 0 {
			outcome += " (for " + strings.Join(trial.Queues, ", ") + ")"
		}
		fmt.Fprintf(a.stdout, "%-9s %s\n", trial.Target, outcome)
	}
}
