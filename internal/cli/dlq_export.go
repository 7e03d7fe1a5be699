package cli

import (
	"context"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/archive"
	"github.com/sqsward/sqsward/internal/dlq/sink"
)

// outputFlags name where a command's product goes.
type outputFlags struct {
	file      string
	overwrite bool
}

func (o outputFlags) toStdout() bool { return o.file == "" || o.file == "-" }

func (t *triage) writeOutput(ctx context.Context, to outputFlags, write func(io.Writer) error) (err error) {
	switch {
	case to.toStdout():
		return write(t.stdout)
	case sink.IsS3(to.file):
		cfg, cfgErr := t.awsConfig(ctx)
		if cfgErr != nil {
			return cfgErr
		}
		err = sink.S3(ctx, cfg, to.file, to.overwrite, write)
	default:
		err = sink.File(to.file, to.overwrite, write)
	}
	if errors.Is(err, sink.ErrExists) {
		return usageErrorf("%w; name another, or pass --overwrite", err)
	}
	return err
}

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
	var to outputFlags
	cmd.Flags().StringVar(&to.file, "file", "", "Write to this `file` or s3://BUCKET/KEY. By default, standard output.")
	cmd.Flags().BoolVar(&to.overwrite, "overwrite", false, "Replace the file if it exists.")
	format := cmd.Flags().String("format", "", "One of: jsonl, csv. By default csv for a file named .csv, else jsonl.")
	return a.triageCommand(cmd, func(ctx context.Context, t *triage) error { return t.export(ctx, to, strings.ToLower(*format)) })
}

func (t *triage) export(ctx context.Context, to outputFlags, format string) error {
	asCSV := format == "csv" || (format == "" && strings.EqualFold(path.Ext(to.file), ".csv"))
	switch {
	case format != "" && format != "csv" && format != "jsonl":
		return usageErrorf("--format takes jsonl or csv, not %q", format)
	case asCSV && t.json && to.toStdout():
		return usageErrorf("CSV and --json cannot both go to standard output; name a --file")
	}
	t.awaitCounts = true
	target, queue, err := t.oneDLQ(ctx)
	if err != nil {
		return err
	}
	var result struct {
		dlq.View
		Exported int    `json:"exported"`
		File     string `json:"file"`
	}
	err = t.writeOutput(ctx, to, func(w io.Writer) (err error) {
		out := archive.NewWriter(w)
		if asCSV {
			if out, err = archive.NewCSVWriter(w); err != nil {
				return err
			}
		}
		result.View, err = t.read(ctx, target, queue, func(l dlq.Letter) error {
			result.Exported++
			return out.Write(l)
		})
		if err != nil {
			return err
		}
		return out.Flush()
	})
	switch result.File = to.file; {
	case err != nil:
		return err
	case to.toStdout():
		t.notef("Exported %s from %s.", deadLetters(result.Exported), queue.Name)
	case t.json:
		err = t.printJSON(result)
	default:
		t.sayf("Exported %s from %s to %s.", deadLetters(result.Exported), queue.Name, to.file)
	}
	return errors.Join(err, partialError(result.View))
}
