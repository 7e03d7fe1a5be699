package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

func newDLQCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dlq",
		Short: "See why messages failed, then replay or discard them",
		Long: `See why messages failed, then replay or discard them.

SQS can only be read by receiving, so these commands hide what they have read
until they end. Causes come from the store that the workers write to.`,
		Example: `  sqsward dlq summary --queue jobs
  sqsward dlq replay  --queue jobs --cause http-410
  sqsward dlq replay  --queue jobs --cause http-422 --edit '.country = "GB"'
  sqsward dlq discard --queue jobs --cause http-400 --file archive.jsonl`,
	}
	cmd.AddCommand(newDLQSummaryCommand(a), newDLQListCommand(a), newDLQShowCommand(a), newDLQExportCommand(a),
		newDLQImportCommand(a), newDLQReplayCommand(a), newDLQDiscardCommand(a), newDLQReportCommand(a))
	return cmd
}

// triage is one run of a dlq command.
type triage struct {
	*app
	cmd          *cobra.Command
	selection    dlq.Selection
	records      triageStore
	allowChained bool
	// awaitCounts is for the commands that fail after a partial view.
	awaitCounts bool

	stage dlq.Stage
	bar   *progress
}

// triageCommand gives cmd the flags that all dlq commands share, and makes run its action.
func (a *app) triageCommand(cmd *cobra.Command, run func(context.Context, *triage) error) *cobra.Command {
	t := &triage{app: a, cmd: cmd}
	selection := addSelectionFlags(cmd)
	a.addJSON(cmd)
	a.bind(cmd, "store", "store.url")
	if cmd.Name() != "import" {
		cmd.Flags().BoolVar(&t.allowChained, "allow-chained", false, "Read a dead-letter queue that has one of its own, to which reading can push messages.")
	}
	if cmd.Args == nil {
		cmd.Args = cobra.NoArgs
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if err := refuseEmptyFlags(cmd); err != nil {
			return err
		}
		if t.selection, err = selection.parse(cmd); err != nil {
			return usageError(err)
		}
		defer t.endProgress()
		return errors.Join(run(cmd.Context(), t), t.records.close())
	}
	return cmd
}

// eachDLQ calls do once for each dead-letter queue, however many queues share it.
func (t *triage) eachDLQ(ctx context.Context, do func(*target, queueinfo.Info) error) error {
	var done []string
	return t.eachTarget(ctx, func(target *target) error {
		queue, err := target.dlq(ctx)
		if err != nil || slices.Contains(done, queue.ARN()) {
			return err
		}
		done = append(done, queue.ARN())
		return do(target, queue)
	})
}

// oneDLQ is for the commands that act on a single queue.
func (t *triage) oneDLQ(ctx context.Context) (*target, queueinfo.Info, error) {
	target, err := t.target(ctx)
	if err != nil {
		return nil, queueinfo.Info{}, err
	}
	queue, err := target.dlq(ctx)
	return target, queue, err
}

// scan runs work on a scan of queue, and releases the messages whatever happens.
func (t *triage) scan(ctx context.Context, target *target, queue queueinfo.Info, work func(context.Context, *dlq.Scan) error) (dlq.View, error) {
	if err := t.records.open(ctx, t.app, false); err != nil {
		return dlq.View{}, err
	}
	ctx, restore := t.surviveHangUp(ctx)
	defer restore()
	defer t.endProgress()
	options := dlq.Options{Store: t.records.store, Progress: t.showProgress, AllowChained: t.allowChained, AwaitCounts: t.awaitCounts}
	scan, err := dlq.Open(ctx, target.sqs, queue, options)
	switch {
	case errors.Is(err, dlq.ErrChained):
		return dlq.View{}, usageErrorf("%w; pass --allow-chained to accept that", err)
	case errors.Is(err, dlq.ErrMoveTask):
		return dlq.View{}, fmt.Errorf("%w; wait for it to end, or run sqsward redrive cancel %s", err, target.dlqSelector())
	case err != nil:
		return dlq.View{}, err
	}
	switch err = work(ctx, scan); {
	case errors.Is(err, errDryRun):
		err = nil
	case errors.Is(err, context.Canceled):
		err = context.Canceled // without the name of whichever call it cut short
	}
	err = errors.Join(err, scan.Close(ctx))
	return scan.View(), err
}

// read visits the selected letters of queue, and warns of what it could not see.
func (t *triage) read(ctx context.Context, target *target, queue queueinfo.Info, visit func(dlq.Letter) error) (dlq.View, error) {
	view, err := t.scan(ctx, target, queue, func(ctx context.Context, scan *dlq.Scan) error { return scan.Select(ctx, t.selection, visit) })
	if err == nil {
		t.warnAll(view.Warnings)
	}
	return view, err
}

// surviveHangUp keeps a closed terminal or pipe, as in "export | head", from
// killing the process while it has messages hidden.
func (t *triage) surviveHangUp(ctx context.Context) (context.Context, func()) {
	if _, isFile := t.process.Stdout.(*os.File); !isFile {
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

func (t *triage) showProgress(stage dlq.Stage, done, total int) {
	if t.bar == nil || stage != t.stage {
		t.endProgress()
		t.stage, t.bar = stage, t.newProgress(string(stage), total)
	}
	t.bar.set(done, max(done, total), "")
}

func (t *triage) endProgress() {
	if t.bar != nil {
		t.bar.finish()
		t.bar = nil
	}
}

func (t *triage) warnAll(warnings []string) {
	for _, warning := range warnings {
		t.warnf("%s", termtext.Line(warning))
	}
}

// printLimits goes to standard output, so that a saved listing keeps it.
func (t *triage) printLimits(view dlq.View) {
	switch {
	case view.Partial:
		fmt.Fprintln(t.stdout, t.stdout.warn.Render("This view is partial:"), termtext.Line(partialText(view))+".")
	case view.Limited && t.selection.Limit > 0:
		fmt.Fprintf(t.stdout, "Stopped at --limit %d; %s holds about %s.\n", t.selection.Limit, view.DLQ, termtext.Count(view.Expected))
	}
}

func partialText(view dlq.View) string {
	if view.Read >= view.Expected {
		return view.Reason
	}
	return fmt.Sprintf("%s of about %s were read; %s", termtext.Count(view.Read), termtext.Count(view.Expected), view.Reason)
}

// partialError is for a command whose work is incomplete if its view was.
func partialError(view dlq.View) error {
	if !view.Partial {
		return nil
	}
	return troubleErrorf("the view of %s was partial: %s", view.DLQ, partialText(view))
}

func deadLetters(n int) string { return termtext.Plural(n, "dead letter") }
