package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/daemon/workconfig"
	"github.com/sqsward/sqsward/worker"
)

var errNoHandler = errors.New("no handler is set: pass --http URL or -- COMMAND, or put handler in sqsward.yaml")

func newWorkCommand(a *app) *cobra.Command {
	var headers []string
	cmd := &cobra.Command{
		Use:   "work (--http URL | -- COMMAND [ARG...])",
		Short: "Hand each message to an HTTP endpoint or a command",
		Long: `Hand each message to an HTTP endpoint or a command.

  2xx, exit 0                     the message is deleted
  408, 425, 429, 5xx, exit 75     it is retried after a backoff, or after Retry-After
  3xx, other 4xx, exit 65         it goes to the dead-letter queue, and is not run again
  a timeout, any other exit       it is retried

During an outage the worker stops receiving, so that no message spends its
attempts. SIGTERM or Ctrl-C lets running handlers finish; a second stops at once.`,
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
			a.override("--header", "handler.http.headers", asAssignments(headers)...)
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return a.work(cmd.Context()) },
	}
	for name, key := range map[string]string{
		"http":             "handler.http.url",
		"listen":           "telemetry.listen",
		"concurrency":      "concurrency",
		"timeout":          "timeout",
		"rate-limit":       "rate_limit",
		"shutdown-timeout": "shutdown_timeout",
		"poll-wait":        "poll_wait",
		"until-empty":      "until_empty",
		"allow-no-dlq":     "allow_no_dlq",
		"unwrap":           "body.unwrap",
	} {
		a.bind(cmd, name, key)
	}
	cmd.Flags().StringArrayVar(&headers, "header", nil, "A `header` for every request, as 'Name: value'. ${NAME} is read from the environment. Can be repeated.")
	return cmd
}

// asAssignments takes headers as curl does, besides as NAME=value.
func asAssignments(headers []string) (assignments []string) {
	for _, header := range headers {
		if name, value, ok := strings.Cut(header, ":"); ok && !strings.Contains(name, "=") {
			header = name + "=" + value
		}
		assignments = append(assignments, header)
	}
	return assignments
}

func (a *app) work(ctx context.Context) error {
	ctx, drain := context.WithCancel(ctx)
	defer drain()
	run := &workRun{app: a, stop: drain}
	defer run.finish(ctx)

	if err := run.configure(ctx); err != nil {
		if ctx.Err() != nil {
			err = nil // asked to stop before taking any message, which is a clean stop
		}
		return err
	}
	return run.run(ctx)
}

// configure does all that can fail before any queue's first message is taken.
func (r *workRun) configure(ctx context.Context) error {
	if err := r.app.requireSecrets("handler", "notify", "telemetry"); err != nil {
		return err
	}
	if err := r.buildQueues(ctx); err != nil {
		return err
	}
	for _, q := range r.queues {
		var err error
		if q.config.QueueURL, err = q.sourceURL(ctx); err != nil {
			return r.about(q.name(), err)
		}
	}
	if err := r.openStore(ctx); err != nil {
		return err
	}
	r.sharePool()
	for _, start := range workExtensions {
		if err := start(ctx, r); err != nil {
			return err
		}
	}
	return r.newWorkers()
}

func (r *workRun) buildQueues(ctx context.Context) error {
	a := r.app
	selected := a.cfg.Selected()
	if len(selected) == 0 {
		return errNoQueue
	}
	for _, queue := range selected {
		if reflect.ValueOf(queue.Handler).IsZero() {
			return r.about(addressOf(queue.Queue).Name, usageError(errNoHandler))
		}
	}
	targets, err := a.targets(ctx)
	if err != nil {
		return err
	}
	for _, t := range targets {
		builder := workconfig.New(t.settings.Worker, workconfig.Process{Environ: a.process.Env, Stdout: a.commandOutput(), Stderr: a.stderr, AWS: t.aws})
		r.atExit(func(context.Context) error { builder.Close(); return nil })
		config, err := builder.Config()
		if err != nil {
			return r.about(t.name(), usageError(err))
		}
		config.Logger = a.log
		r.queues = append(r.queues, &workQueue{target: t, builder: builder, config: config})
	}
	return nil
}

// commandOutput is the real file where there is one, which spares each command a pipe.
func (a *app) commandOutput() io.Writer {
	if file, ok := a.process.Stdout.(*os.File); ok {
		return file
	}
	return a.stdout
}

// sharePool makes several queues divide the top-level concurrency. A queue's
// own is then its most; if only those are set, the largest sizes the pool.
func (r *workRun) sharePool() {
	if len(r.queues) == 1 {
		return
	}
	size := r.app.cfg.Concurrency
	if !r.app.cfg.IsSet("concurrency") {
		for _, q := range r.queues {
			size = max(size, q.config.Concurrency)
		}
	}
	pool := worker.NewPool(size)
	for _, q := range r.queues {
		q.config.Concurrency = min(q.config.Concurrency, size)
		q.config.Share = worker.Share{Pool: pool, Priority: q.settings.Priority, Weight: q.settings.Weight}
	}
}

// about says which queue an error is about, where there is more than one.
func (r *workRun) about(queue string, err error) error {
	if err == nil || len(r.app.cfg.Selected()) == 1 {
		return err
	}
	return fmt.Errorf("%s: %w", queue, err)
}
