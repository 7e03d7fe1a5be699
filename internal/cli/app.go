package cli

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/daemon"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// app is one run of the command line.
type app struct {
	process Process
	stdin   io.Reader
	stdout  *screen // data
	stderr  *screen // logs, progress and questions

	// cfg, log and ops are set by the time a command's PreRunE or RunE is called.
	cfg *config.Config
	log *slog.Logger
	ops *ops.Ops

	// These are the flags that share declares.
	json, yes, dryRun bool
	reason            string
	scope             scope
	reading           ops.Reading

	cmd *cobra.Command // set once the command line itself has been accepted
	bar *progress

	configFile string
	overrides  []config.Flag
}

func newApp(p Process) *app {
	a := &app{process: p, stdin: p.Stdin}
	if a.stdin == nil {
		a.stdin = strings.NewReader("")
	}
	a.stdout, a.stderr = newScreen(p.Stdout, a.getenv), newScreen(p.Stderr, a.getenv)
	a.bar = &progress{app: a}
	a.stdout.makeWay, a.stderr.makeWay = a.bar.erase, a.bar.erase
	return a
}

// getenv reads the run's own environment, which need not be that of the process.
func (a *app) getenv(name string) string {
	for _, assignment := range slices.Backward(a.process.Env) {
		if value, ok := strings.CutPrefix(assignment, name+"="); ok {
			return value
		}
	}
	return ""
}

// start loads the configuration, once the command line has been parsed.
func (a *app) start(cmd *cobra.Command) (err error) {
	// Cobra checks these only later, when they could not be told from a failure.
	if err := cmd.ValidateRequiredFlags(); err != nil {
		return err
	}
	if err := cmd.ValidateFlagGroups(); err != nil {
		return err
	}
	if cmd.Flags().Changed("config") && strings.TrimSpace(a.configFile) == "" {
		return problem.Invalidf("--config: is empty: give a value, or leave the flag out")
	}
	a.cmd = cmd
	// Whoever is on call has the workers' file, but not their secrets.
	sources := config.Sources{Flags: a.overrides, AllowUnsetSecrets: true}
	if readsConfig(cmd) {
		sources.File, sources.Dir, sources.Env = a.configFile, a.process.ConfigDir, a.process.Env
	}
	if a.cfg, err = config.Load(sources); err != nil {
		return problem.Invalid(err)
	}
	if a.log, err = daemon.NewLogger(a.stderr, a.cfg.Log); err != nil {
		return problem.Invalid(err)
	}
	for _, warning := range a.cfg.Warnings() {
		a.warnf("%s", warning)
	}
	a.ops, err = ops.New(a.cfg, ops.Process{Getenv: a.getenv, Explain: a.explain, AWS: a.process.AWS})
	return err
}

func (a *app) hooks() ops.Hooks {
	return ops.Hooks{Warn: a.warnf, Note: a.notef, Confirm: a.confirm, Selector: a.selector}
}

// scanHooks are for a use case that reads many messages or queues.
func (a *app) scanHooks() ops.Hooks {
	h := a.hooks()
	h.Progress = func(stage dlq.Stage, done, total int) { a.bar.show(string(stage), done, max(done, total), "") }
	h.Warn = func(format string, args ...any) {
		for i, arg := range args {
			if err, ok := arg.(error); ok {
				args[i] = termtext.Line(problem.Reword(err, a.word).Error())
			}
		}
		a.warnf(format, args...)
	}
	h.Busy = func(ctx context.Context) (context.Context, func()) {
		ctx, restore := a.surviveHangUp(ctx)
		return ctx, func() {
			a.bar.finish()
			restore()
		}
	}
	return h
}

// given reports whether a flag has set a configuration key.
func (a *app) given(key string) bool {
	return slices.ContainsFunc(a.overrides, func(flag config.Flag) bool { return flag.Key == key })
}
