package cli

import (
	"errors"
	"log/slog"
	"strings"

	"github.com/sqsward/sqsward/config"
)

func (a *app) logsJSON() bool {
	if a.log == nil {
		return false
	}
	_, is := a.log.Handler().(*slog.JSONHandler)
	return is
}

// intendedLogFormat is log.format for a run that ended before it had its logger. It
// looks at the words itself, because the parser stops at the first wrong one.
func (a *app) intendedLogFormat() string {
	args := a.process.Args
	sources := config.Sources{
		Dir: a.process.ConfigDir, Env: a.process.Env,
		Flags: []config.Flag{{Name: "--log-format", Key: "log.format", Values: flagValues(args, "--log-format")}},
	}
	for _, file := range flagValues(args, "--config") {
		sources.File = file
	}
	cfg, err := config.Load(sources)
	if err == nil {
		return cfg.Log.Format
	}
	if refusal, ok := errors.AsType[configRefusal](err); ok {
		return refusal.LogFormat()
	}
	return ""
}

func flagValues(args []string, flag string) (values []string) {
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		if value, ok := strings.CutPrefix(args[i], flag+"="); ok {
			values = append(values, value)
		} else if args[i] == flag && i+1 < len(args) {
			values = append(values, args[i+1])
		}
	}
	return values
}

// configRefusal is the error of config.Load.
type configRefusal interface {
	error
	LogFormat() string
}
