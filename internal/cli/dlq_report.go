package cli

import (
	"context"
	"errors"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
)

func newDLQReportCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Write an HTML page of causes, arrivals, ages and examples",
		Example: `  sqsward dlq report --queue jobs
  sqsward dlq report --all
  sqsward dlq report --since 7d --no-bodies --file review.html`,
	}
	var r ops.ReportRequest
	cmd.Flags().StringVar(&r.File, "file", "dead-letters.html", "Write to this `file` or s3://BUCKET/KEY; - is standard output.")
	cmd.Flags().BoolVar(&r.Overwrite, "overwrite", false, "Replace the file even if its name does not end in .html.")
	cmd.Flags().BoolVar(&r.HideBodies, "no-bodies", false, "Leave out message bodies, and the error text that can quote them.")
	cmd.Flags().BoolVar(&r.HideErrors, "no-errors", false, "Leave out the handlers' error text.")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.writeReport(cmd.Context(), r) }
	return a.share(readsLetters|withScope, cmd)
}

func (a *app) writeReport(ctx context.Context, r ops.ReportRequest) error {
	r.Overwrite = r.Overwrite || strings.EqualFold(path.Ext(r.File), ".html")
	r.Reading, r.Described = a.reading, a.selectionText()
	to := r.Output
	if a.json && to.IsStream() {
		return problem.Invalidf("the page and --json cannot both go to standard output; name a --file")
	}
	result, err := a.ops.Report(ctx, r, a.scanHooks(), a.stdout)
	if !result.Written || to.IsStream() {
		return err
	}
	if a.json {
		return errors.Join(err, a.printJSON(result))
	}
	a.sayf("Wrote a report of %s to %s.", deadLetters(result.Total), to.File)
	for _, view := range result.Queues {
		a.printLimits(view)
	}
	return err
}
