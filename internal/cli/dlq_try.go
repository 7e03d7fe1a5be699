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
)

func newDLQTryCommand(a *app) *cobra.Command {
	var r ops.TryRequest
	cmd := &cobra.Command{
		Use:   "try [ID] (--http URL | -- COMMAND [ARG...])",
		Short: "Run one dead letter against a handler, and leave it where it is",
		Long: `Run one dead letter against a handler, and leave it where it is. Without an id,
take the first that the selection flags match.

The handler gets what a worker would give it, and does real work. Nothing is
moved or recorded. Exit code 3 means that it failed.`,
		Example: `  sqsward dlq try --queue jobs --cause exit-1 -- python3 handle.py
  sqsward dlq try 5fea7756-0ea4-451a-a703-a558b933e274 --queue jobs --http http://127.0.0.1:8080/jobs
  sqsward dlq try --queue jobs --cause http-422 --edit '.country = "GB"' --http http://127.0.0.1:8080/jobs`,
		DisableFlagsInUseLine: true,
		Args: func(cmd *cobra.Command, args []string) error {
			ids, command := splitAtDash(cmd, args)
			switch {
			case len(ids) > 1:
				return fmt.Errorf("%q is not a flag: give one id, and put -- before a command", ids[1])
			case len(command) == 0 && !cmd.Flags().Changed("http"):
				// The file's handler is the workers', and may be production's.
				return errors.New("name the handler to try: pass --http URL or -- COMMAND")
			}
			a.override("the command", "handler.command.args", command...)
			return nil
		},
	}
	a.bind(cmd, "http", "handler.http.url")
	a.bind(cmd, "timeout", "timeout")
	a.bind(cmd, "unwrap", "body.unwrap")
	a.bindHeader(cmd, "the request")
	cmd.Flags().StringVar(&r.Edit, "edit", "", "First change the body with a `jq` expression, as dlq replay would.")
	onlyOnce(cmd, "edit", "join changes with |")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.try(cmd.Context(), r) }
	return a.share(readsLetters, cmd)
}

func splitAtDash(cmd *cobra.Command, args []string) (before, after []string) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		return args[:dash], args[dash:]
	}
	return args, nil
}

func (a *app) try(ctx context.Context, r ops.TryRequest) error {
	r.Reading = a.reading
	ids, _ := splitAtDash(a.cmd, a.cmd.Flags().Args())
	for _, id := range ids {
		r.IDs = append(r.IDs, strings.TrimSpace(id))
	}
	terminal := ops.Terminal{Environ: a.process.Env, Stdout: a.commandOutput(), Stderr: a.stderr}
	if a.json {
		terminal.Stdout = a.stderr
	}
	result, err := a.ops.Try(ctx, r, a.scanHooks(), terminal)
	if err != nil {
		return err
	}
	err = a.print(result, func() { a.printTried(result) })
	if !result.Succeeded {
		err = errors.Join(err, problem.Troublef("the message failed, and is still in %s", result.DLQ))
	}
	return err
}

func (a *app) printTried(r ops.Tried) {
	took := time.Duration(r.Seconds * float64(time.Second)).Round(time.Millisecond)
	switch {
	case r.Succeeded:
		a.sayf("%s succeeded in %v. It is still in %s, with the cause %s.", r.ID, took, r.DLQ, r.PreviousCause)
		return
	case r.Invalid:
		a.sayf("%s failed validation, so the handler was not called.", r.ID)
	default:
		a.sayf("%s failed in %v.", r.ID, took)
	}
	a.printFields("  ", "cause", r.Cause, "class", r.Class, "error", r.Error, "previous cause", r.PreviousCause)
	if a.cmd.Flags().Changed("http") { // a command's stderr has been printed already
		a.printIndented("  | ", r.Detail)
	}
}
