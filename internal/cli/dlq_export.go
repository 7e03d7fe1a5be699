package cli

import (
	"context"
	"errors"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
)

func newDLQExportCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Copy dead letters to a file, leaving them in the queue",
		Long: `Copy dead letters to a file, leaving them in the queue.

JSON Lines keep every byte, and dlq import reads them. CSV is for spreadsheets only.`,
		Example: `  sqsward dlq export --queue jobs --file dead.jsonl
  sqsward dlq export --queue jobs --file s3://audit/jobs/dead.jsonl
  sqsward dlq export --queue jobs --file dead.csv
  sqsward dlq export --queue jobs --cause timeout | jq -r .body`,
	}
	var to ops.Output
	cmd.Flags().StringVar(&to.File, "file", "", "Write to this `file` or s3://BUCKET/KEY. By default, standard output.")
	cmd.Flags().BoolVar(&to.Overwrite, "overwrite", false, "Replace the file if it exists.")
	format := cmd.Flags().String("format", "", "One of: jsonl, csv. By default csv for a file named .csv, else jsonl.")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return a.export(cmd.Context(), to, strings.ToLower(*format))
	}
	return a.share(readsLetters, cmd)
}

func (a *app) export(ctx context.Context, to ops.Output, format string) error {
	asCSV := format == "csv" || (format == "" && strings.EqualFold(path.Ext(to.File), ".csv"))
	switch {
	case format != "" && format != "csv" && format != "jsonl":
		return problem.Invalidf("--format takes jsonl or csv, not %q", format)
	case asCSV && a.json && to.IsStream():
		return problem.Invalidf("CSV and --json cannot both go to standard output; name a --file")
	}
	result, err := a.ops.Export(ctx, ops.ExportRequest{Reading: a.reading, Output: to, CSV: asCSV}, a.scanHooks(), a.stdout)
	switch {
	case err != nil:
		return err
	case to.IsStream():
		a.notef("Exported %s from %s.", deadLetters(result.Exported), result.DLQ)
	case a.json:
		err = a.printJSON(result)
	default:
		a.sayf("Exported %s from %s to %s.", deadLetters(result.Exported), result.DLQ, to.File)
	}
	return errors.Join(err, ops.LeftUndone(result.View, dlq.Outcome{}, "exported"))
}
