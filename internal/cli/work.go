package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/daemon"
)

func newWorkCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "work (--http URL | -- COMMAND [ARG...])",
		Short: "Hand each message to an HTTP endpoint or a command",
		Long: `Hand each message to an HTTP endpoint or a command.

  2xx, exit 0                     the message is deleted
  429, 503                        it is held and tried again, without using a receive
  408, 425, other 5xx, exit 75    it is retried after a backoff, or after Retry-After
  3xx, 401 to 405, 407            it is retried, unless the response names a cause
  other 4xx, exit 65              it goes to the dead-letter queue, and is not run again
  a timeout, any other exit       it is retried

A message that is retried goes to the dead-letter queue once it has failed for
--patience while others succeed. An outage or a limit brings it no nearer.
SIGTERM or Ctrl-C lets running handlers finish; a second stops at once.`,
		Example: `  sqsward work --queue jobs --http http://127.0.0.1:8080/jobs --concurrency 50
  sqsward work --queue jobs --timeout 30m -- ./transcode.sh --fast
  sqsward work --queue jobs --until-empty -- sh -c 'cat >> bodies.txt'
  sqsward work --config sqsward.yaml`,
		DisableFlagsInUseLine: true,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return fmt.Errorf("%q is not a flag: put -- before a command, and --http before a URL", args[0])
			}
			a.override("the command", "handler.command.args", args...)
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return a.work(cmd.Context()) },
	}
	for name, key := range map[string]string{
		"http":             "handler.http.url",
		"listen":           "telemetry.listen",
		"concurrency":      "concurrency",
		"timeout":          "timeout",
		"patience":         "retry.patience",
		"rate-limit":       "rate_limit",
		"shutdown-timeout": "shutdown_timeout",
		"poll-wait":        "poll_wait",
		"until-empty":      "until_empty",
		"allow-no-dlq":     "allow_no_dlq",
		"unwrap":           "body.unwrap",
	} {
		a.bind(cmd, name, key)
	}
	a.bindHeader(cmd, "every request")
	return cmd
}

// bindHeader takes headers as curl does, besides as NAME=value.
func (a *app) bindHeader(cmd *cobra.Command, forWhat string) {
	var headers []string
	cmd.Flags().StringArrayVar(&headers, "header", nil, "A `header` for "+forWhat+", as 'Name: value'. ${NAME} is read from the environment. Can be repeated.")
	cmd.Args = cobra.MatchAll(cmd.Args, func(*cobra.Command, []string) error {
		for i, header := range headers {
			if name, value, ok := strings.Cut(header, ":"); ok && !strings.Contains(name, "=") {
				headers[i] = name + "=" + value
			}
		}
		a.override("--header", "handler.http.headers", headers...)
		return nil
	})
}

func (a *app) work(ctx context.Context) error {
	ctx, restore := a.surviveHangUp(ctx)
	defer restore()
	return daemon.Run(ctx, a.cfg, daemon.Process{
		Environ: a.process.Env, Getenv: a.getenv, AWS: a.process.AWS, Version: version(),
		Stdout: a.stdout, CommandStdout: a.commandOutput(), CommandStderr: a.stderr, Log: a.log, Warn: a.warnf,
	}, append(daemon.Extensions(), a.process.extensions...))
}

// commandOutput is the real file where there is one, which spares each command a pipe.
func (a *app) commandOutput() io.Writer {
	if a.stdout.file != nil {
		return a.stdout.file
	}
	return a.stdout
}
