package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

func newStatusCommand(a *app) *cobra.Command {
	var watch bool
	var interval time.Duration
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show a queue, its dead letters, its alarms and its latest redrive",
		Long: `Show a queue, its dead letters, its alarms and its latest redrive.

It receives no message, so it is always safe to run. The counts are SQS's
approximate ones, which can lag by a minute.`,
		Example: `  sqsward status --all
  sqsward status --queue jobs
  sqsward status --queue jobs --watch
  sqsward status --queue jobs --json | jq '.queues[0].dlq.visible'`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if interval < time.Second {
				return problem.Invalidf("--interval must be at least 1s")
			}
			return a.status(cmd.Context(), watch, interval)
		},
	}
	cmd.Flags().BoolVar(&watch, "watch", false, "Keep the view up to date until Ctrl-C. With --json, print a line at each reading.")
	durationFlag(cmd, &interval, "interval", 2*time.Second, "Time between readings with --watch.")
	return a.share(withJSON|withStore|withScope, cmd)
}

func (a *app) status(ctx context.Context, watch bool, interval time.Duration) (err error) {
	var account ops.Account
	show, readAgain := (*app).printQueues, func(ctx context.Context, _ ops.Account) (ops.Account, error) { return a.ops.Status(ctx) }
	if a.scope.on() {
		show, readAgain = (*app).printAccount, a.ops.Recount
		if account, err = a.ops.Discover(ctx, a.scope.prefix, a.scanHooks()); err != nil {
			return err
		}
		if len(account.Queues) == 0 {
			a.noteNoQueues(ctx)
		}
	} else if account, err = a.ops.Status(ctx); len(account.Queues) == 0 {
		return err
	}
	if !watch {
		return errors.Join(err, a.print(account, func() { show(a, account) }))
	}

	// A reading that fails is shown too, and does not end the watch.
	const home, clearLine, clearBelow = "\x1b[H", "\x1b[K", "\x1b[J"
	if a.stdout.terminal && !a.json {
		fmt.Fprint(a.stdout, home+"\x1b[2J")
	}
	for previous := ""; ctx.Err() == nil; account, err = readAgain(ctx, account) {
		view := a.textOf(func(a *app) { show(a, account) })
		if account.Error = ""; err != nil {
			account.Error = a.explain(err).Error()
			view += a.stdout.bad.Render("Cannot read:") + " " + termtext.Block(account.Error) + "\n"
		}
		clock := time.Now().Format(time.TimeOnly)
		switch {
		case a.json:
			if err := a.printJSONLine(account); err != nil {
				return err
			}
		case a.stdout.terminal:
			header := a.stdout.faint.Render(fmt.Sprintf("%s, every %s; Ctrl-C ends", clock, termtext.Duration(interval)))
			fmt.Fprint(a.stdout, home+strings.ReplaceAll(header+"\n\n"+view, "\n", clearLine+"\n")+clearBelow)
		case view != previous:
			fmt.Fprintf(a.stdout, "%s\n%s\n", clock, view)
		}
		previous = view
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(interval):
		}
	}
	return nil
}
