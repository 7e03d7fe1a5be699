package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/dlq/sink"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

func newDLQImportCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import",
		Short: "Put the messages of an export or an archive back",
		Long: `Put the messages of an export or an archive back in the dead-letter queue, or
send them to another queue. Messages that the AWS CLI or an SDK wrote as JSON are
read too, and so are the SQS events of Lambda.

The whole file is checked before anything is sent. A message is sent only once,
however often its file is imported.`,
		Example: `  sqsward dlq import --queue jobs --file archive.jsonl
  sqsward dlq import --to jobs --file archive.jsonl --cause http-400 --rate 10
  aws s3 cp s3://audit/jobs/dead.jsonl - | sqsward dlq import --queue jobs`,
	}
	var r ops.ImportRequest
	addSendingFlags(cmd, &r.Sending, "the dead-letter queue", 0)
	file := cmd.Flags().String("file", "", "Read this `file`. By default, standard input.")
	onlyOnce(cmd, "file", "import one file at a time")
	cmd.Flags().BoolVar(&r.SkipDamaged, "skip-damaged", false, "Import the rest of a file that has damaged lines.")
	cmd.Flags().BoolVar(&r.Again, "again", false, "Also send the messages that were imported into that queue before.")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.importFrom(cmd.Context(), *file, r) }
	return a.share(readsLetters&^withChained|changesLetters, cmd)
}

func (a *app) importFrom(ctx context.Context, path string, r ops.ImportRequest) error {
	r.Selection, r.DryRun, r.Reason, r.Name = a.reading.Selection, a.dryRun, a.reason, "standard input"
	input := a.stdin
	switch {
	case sink.IsS3(path):
		return problem.Invalidf("--file must be on this machine; download it, or leave out --file and pipe it in from aws s3 cp")
	case path != "" && path != "-":
		file, err := os.Open(path)
		if err != nil {
			return problem.Invalid(err)
		}
		defer func() { _ = file.Close() }() // only read
		r.Name, input = path, file
	case isTerminal(a.stdin):
		return problem.Invalidf("name a file with --file, or pipe one in")
	}
	hooks := a.scanHooks()
	if !isTerminal(a.stdin) { // an import deletes nothing, so a script needs no --yes
		hooks.Confirm = nil
	}
	result, err := a.ops.Import(ctx, r, hooks, input)
	a.warnOfDuplicates(result.Outcome)
	if result.Before > 0 {
		a.notef("Left out %s that had been imported into %s before; --again sends those too.", termtext.Plural(result.Before, "message"), result.To)
	}
	if err != nil && result.Done == 0 {
		return err
	}
	sentence := fmt.Sprintf("Would send %s to %s. Nothing was changed.", termtext.Plural(result.Selected, "message"), result.To)
	if !a.dryRun {
		sentence = fmt.Sprintf("Sent %s to %s.", termtext.Plural(result.Done, "message"), result.To)
		a.warnProblems(result.Problems, result.Left())
		err = interruption(err)
		if result.Left() > 0 {
			err = errors.Join(err, problem.Troublef("%s were not sent; import the file again to send only those", termtext.Plural(result.Left(), "message")))
		}
	}
	return errors.Join(a.print(result, func() { a.sayf("%s", sentence) }), err)
}
