package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/cli/demo"
)

func newDemoCommand(a *app) *cobra.Command {
	return withoutConfig(&cobra.Command{
		Use:   "demo",
		Short: "Watch the whole story, from the first message to an empty dead-letter queue",
		Long: `Watch the whole story, from the first message to an empty dead-letter queue.

It takes under half a minute and needs no AWS account. It runs the real commands
on a built-in emulator, checks their outcome, and reads neither your sqsward
settings nor your store. With --endpoint-url it runs on that server instead, says
what the server cannot show, and removes all that it made.`,
		Example: `  sqsward demo
  sqsward demo --endpoint-url http://127.0.0.1:4566`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.demo(cmd.Context()) },
	})
}

func (a *app) demo(ctx context.Context) error {
	if a.cfg.Queue != "" || a.cfg.DLQ != "" {
		return usageErrorf("the demo makes queues of its own: leave out --queue and --dlq")
	}
	out := a.stdout
	config := demo.Config{
		Out:    out,
		Styles: demo.Styles{Bold: out.bold, Faint: out.faint, Good: out.good, Warn: out.warn, Bad: out.bad},
		Execute: func(ctx context.Context, c demo.Command) int {
			return Run(ctx, Process{Args: c.Args, Env: c.Env, Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr, AWS: &c.AWS})
		},
	}
	if a.cfg.EndpointURL != "" {
		server, err := a.ops.AWS(ctx)
		if err != nil {
			return err
		}
		config.Server = &server
	}
	return demo.Run(ctx, config)
}
