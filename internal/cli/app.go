package cli

import (
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/configspec"
	"github.com/sqsward/sqsward/internal/daemon"
	"github.com/sqsward/sqsward/internal/ops"
)

// app is one run of the command line. Its methods are in flags.go, hints.go,
// output.go, log.go, confirm.go, progress.go and exit.go.
type app struct {
	process Process
	stdin   io.Reader
	stdout  *screen // data
	stderr  *screen // logs, progress and questions

	// cfg, log and ops are set by the time a command's PreRunE or RunE is called.
	cfg *config.Config
	log *slog.Logger
	ops *ops.Ops

	// json, yes and dryRun are the flags that addJSON, addYes and addDryRun declare.
	json, yes, dryRun bool
	scope             scope

	configFile string
	keys       []configspec.Key
	overrides  []config.Flag
	started    bool // the command line itself was accepted
}

func newApp(p Process) *app {
	a := &app{process: p, stdin: p.Stdin, keys: configspec.Keys[config.Config]()}
	if a.stdin == nil {
		a.stdin = strings.NewReader("")
	}
	a.stdout, a.stderr = newScreen(p.Stdout, a.getenv), newScreen(p.Stderr, a.getenv)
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
		return usageErrorf("--config: is empty: give a value, or leave the flag out")
	}
	a.started = true
	// Whoever is on call has the workers' file, but not their secrets.
	sources := config.Sources{Flags: a.overrides, AllowUnsetSecrets: true}
	if readsConfig(cmd) {
		sources.File, sources.Dir, sources.Env = a.configFile, a.process.ConfigDir, a.process.Env
	}
	if a.cfg, err = config.Load(sources); err != nil {
		a.logRefusalAs(logFormatOf(nil, err))
		return usageError(err)
	}
	if a.log, err = daemon.NewLogger(a.stderr, a.cfg.Log); err != nil {
		return usageError(err)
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
