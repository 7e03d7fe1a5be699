package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

func newDLQCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dlq",
		Short: "See why messages failed, then replay or discard them",
		Long: `See why messages failed, then replay or discard them.

SQS has no way to peek, so the messages that these commands read are hidden from
other readers until the command ends. Causes come from the store that the workers write to.`,
		Example: `  sqsward dlq summary --queue jobs
  sqsward dlq replay  --queue jobs --cause http-410
  sqsward dlq replay  --queue jobs --cause http-422 --edit '.country = "GB"'
  sqsward dlq discard --queue jobs --cause http-400 --file archive.jsonl`,
	}
	cmd.AddCommand(newDLQSummaryCommand(a), newDLQListCommand(a), newDLQShowCommand(a), newDLQTryCommand(a), newDLQExportCommand(a),
		newDLQImportCommand(a), newDLQReplayCommand(a), newDLQHealCommand(a), newDLQDiscardCommand(a), newDLQReportCommand(a))
	return cmd
}

// surviveHangUp keeps a closed terminal or pipe, as in "export | head", from
// killing the process while it has messages hidden.
func (a *app) surviveHangUp(ctx context.Context) (context.Context, func()) {
	if a.stdout.file == nil {
		return ctx, func() {}
	}
	pipe := make(chan os.Signal, 1)
	signal.Notify(pipe, syscall.SIGPIPE) // the write then fails instead
	stop := func() {}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
	}
	return ctx, func() {
		signal.Stop(pipe)
		stop()
	}
}

// printLimits goes to standard output, so that a saved listing keeps it.
func (a *app) printLimits(view dlq.View) {
	switch {
	case view.Partial:
		fmt.Fprintln(a.stdout, a.stdout.warn.Render("This view is partial:"), termtext.Line(ops.WhyPartial(view))+".")
	case view.Limited && a.reading.Limit > 0:
		fmt.Fprintf(a.stdout, "Stopped at --limit %d; %s holds about %s.\n", a.reading.Limit, view.DLQ, termtext.Count(view.Expected))
	}
}

func deadLetters(n int) string { return termtext.Plural(n, "dead letter") }
