package cli

import (
	"context"
	"io"
	"path"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/htmlreport"
)

func newDLQReportCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Write an HTML page of causes, arrivals, ages and examples",
		Example: `  sqsward dlq report --queue jobs
  sqsward dlq report --since 7d --no-bodies --file review.html`,
	}
	var to outputFlags
	cmd.Flags().StringVar(&to.file, "file", "dead-letters.html", "Write to this `file` or s3://BUCKET/KEY; - is standard output.")
	cmd.Flags().BoolVar(&to.overwrite, "overwrite", false, "Replace the file even if its name does not end in .html.")
	noBodies := cmd.Flags().Bool("no-bodies", false, "Leave message bodies out of the examples.")
	return a.triageCommand(cmd, func(ctx context.Context, t *triage) error {
		to.overwrite = to.overwrite || strings.EqualFold(path.Ext(to.file), ".html")
		return t.writeReport(ctx, to, htmlreport.Report{Selection: t.selectionText(), HideBodies: *noBodies})
	})
}

func (t *triage) writeReport(ctx context.Context, to outputFlags, page htmlreport.Report) error {
	if t.json && to.toStdout() {
		return usageErrorf("the page and --json cannot both go to standard output; name a --file")
	}
	var (
		views []dlq.View
		total int
	)
	// A page that silently lacked a queue would mislead, so one failure means no page.
	err := t.writeOutput(ctx, to, func(w io.Writer) error {
		err := t.eachDLQ(ctx, func(target *target, queue queueinfo.Info) (err error) {
			q := &htmlreport.Queue{}
			q.View, err = t.read(ctx, target, queue, q.Add)
			page.Queues, views, total = append(page.Queues, q), append(views, q.View), total+q.Len()
			return err
		})
		if page.Now = time.Now(); err != nil {
			return err
		}
		return page.Write(w)
	})
	if err != nil || to.toStdout() {
		return err
	}
	if t.json {
		return t.printJSON(map[string]any{"file": to.file, "total": total, "queues": views})
	}
	t.sayf("Wrote a report of %s to %s.", deadLetters(total), to.file)
	for _, view := range views {
		t.printLimits(view)
	}
	return nil
}
