package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sqsward/sqsward/internal/aws/awsenv"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/human"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

const (
	exitDone    = 0
	exitFailed  = 1
	exitUsage   = 2
	exitTrouble = 3
)

// commandLineError points from one of cobra's refusals to the help.
func commandLineError(cmd *cobra.Command, err error) error {
	if _, ours := errors.AsType[*problem.Error](err); ours {
		return err
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var names []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden {
				names = append(names, "--"+flag.Name)
			}
		})
		// In -queue, the whole word is taken for a run of one-letter flags.
		written := cmp.Or(unknown.GetSpecifiedShortnames(), unknown.GetSpecifiedName())
		written, _, _ = strings.Cut(written, "=")
		if hint := human.Hint("--"+written, names); hint != "" && len(written) > 1 {
			return problem.Invalidf("%w%s", err, hint)
		}
	}
	// Cobra calls a stray word an unknown command even where none could follow.
	if args := cmd.Flags().Args(); !cmd.HasSubCommands() && len(args) > 0 && err.Error() == cobra.NoArgs(cmd, args).Error() {
		err = fmt.Errorf("%q is not a flag, and %s takes only flags", args[0], cmd.CommandPath())
	}
	return problem.Invalidf("%w; see %s --help", err, cmd.CommandPath())
}

// exit reports a command's error and gives its exit code. Commands return AWS
// errors wrapped with %w, and they are explained here.
func (a *app) exit(err error) int {
	if err == nil {
		return exitDone
	}
	err = a.explain(err)
	message, code := interruption(err).Error(), exitCode(err)
	asJSON, _ := jsonText(map[string]jsonError{"error": {message, errorKinds[code], code}}, "") // strings always encode
	// Standard output holds one document, so an error that follows a result goes beside it.
	followsResult := a.stdout.used.Load()
	if a.wantsJSON() && !followsResult {
		fmt.Fprint(a.stdout, asJSON)
	}
	switch {
	case a.logsJSON():
		a.log.Error(message)
	case a.wantsJSON() && followsResult:
		fmt.Fprint(a.stderr, asJSON)
	default:
		fmt.Fprintln(a.stderr, a.stderr.bad.Render("sqsward:"), termtext.Block(message))
	}
	return code
}

type jsonError struct {
	Message  string `json:"message"`
	Kind     string `json:"kind"`
	ExitCode int    `json:"exit_code"`
}

var errorKinds = map[int]string{exitFailed: "failed", exitUsage: "usage", exitTrouble: "trouble"}

// wantsJSON also looks at a command line that was refused before its flag was reached.
func (a *app) wantsJSON() bool {
	args := a.process.Args
	if dash := slices.Index(args, "--"); dash >= 0 {
		args = args[:dash]
	}
	return a.json || (a.cmd == nil && slices.Contains(args, "--json"))
}

func exitCode(err error) int {
	switch problem.KindOf(err) {
	case problem.Refused:
		return exitUsage
	case problem.Trouble:
		return exitTrouble
	}
	if explained, ok := errors.AsType[*awsenv.Error](err); ok && explained.Misconfigured {
		return exitUsage
	}
	return exitFailed
}

func interruption(err error) error {
	if err != nil && err.Error() == context.Canceled.Error() {
		return errors.New("interrupted")
	}
	return err
}
