package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/cli/demo"
	"github.com/sqsward/sqsward/internal/problem"
)

func newDemoCommand(a *app) *cobra.Command {
	var onAWS, inConsole bool
	var flags consoleFlags
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch an example incident, from the first message to an empty dead-letter queue",
		Long: `Watch an example incident, from the first message to an empty dead-letter queue.

It takes under half a minute and needs no AWS account. It runs the real commands
on a built-in emulator, checks their outcome, and reads neither your sqsward
settings nor your store. With --endpoint-url it runs on that server instead, says
what the server cannot show, and removes all that it made.

With --aws it runs on your own AWS account. It says what it will make and roughly
cost, asks, waits as long as real counts and alarms need, and removes it all at
the end, also after Ctrl-C.

With --console it opens the web console on a shop with running workers and an
incident for you to clear.`,
		Example: `  sqsward demo
  sqsward demo --console
  sqsward demo --endpoint-url http://127.0.0.1:4566
  sqsward demo --aws --region eu-west-1`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case a.dryRun && !onAWS:
				return problem.Invalidf("--dry-run shows what --aws would make: add that, or leave it out")
			case a.cfg.Queue != "" || a.cfg.DLQ != "":
				return problem.Invalidf("the demo makes queues of its own: leave out --queue and --dlq")
			case inConsole:
				return a.demoConsole(cmd.Context(), flags)
			case flags != consoleFlags{}:
				return problem.Invalidf("--listen and --no-open are for --console: add that, or leave them out")
			}
			return a.demo(cmd.Context(), onAWS)
		},
	}
	cmd.Flags().BoolVar(&onAWS, "aws", false, "Run on your own AWS account, which takes 10 to 30 minutes and costs about a cent.")
	cmd.Flags().BoolVar(&inConsole, "console", false, "Open the web console on a running example.")
	cmd.MarkFlagsMutuallyExclusive("aws", "console")
	flags.addTo(cmd)
	return withoutConfig(a.share(withYes|withDryRun, cmd))
}

func (a *app) demo(ctx context.Context, onAWS bool) error {
	out := a.stdout
	config := demo.Config{
		Out:    out,
		Styles: demo.Styles{Bold: out.bold, Faint: out.faint, Good: out.good, Warn: out.warn, Bad: out.bad},
		Execute: func(ctx context.Context, c demo.Command) int {
			return Run(ctx, Process{Args: c.Args, Env: c.Env, Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr, AWS: &c.AWS})
		},
	}
	if onAWS {
		config.Account = &demo.Account{Confirm: a.confirm, DryRun: a.dryRun, Minute: time.Minute}
	}
	if onAWS || a.cfg.EndpointURL != "" {
		server, err := a.ops.AWS(ctx)
		if err != nil {
			return err
		}
		config.Server = &server
	}
	return demo.Run(ctx, config)
}
