package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

var groupings = map[string]dlq.Grouping{"cause": dlq.ByCause, "step": dlq.ByStep, "source": dlq.BySource}

type queueSummary struct {
	dlq.View
	By         string      `json:"by"`
	Total      int         `json:"total"`
	WithRecord int         `json:"with_record"`
	Groups     []dlq.Group `json:"groups"`
}

func newDLQSummaryCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "summary",
		Short: "Count dead letters by cause",
		Example: `  sqsward dlq summary --queue jobs
  sqsward dlq summary --queue jobs --since 2h --json
  sqsward dlq summary --queue orders --by step`,
	}
	by := cmd.Flags().String("by", "cause", "Group by cause, by workflow step or by source queue. One of: cause, step, source.")
	return a.triageCommand(cmd, func(ctx context.Context, t *triage) error { return t.summarise(ctx, *by) })
}

func (t *triage) summarise(ctx context.Context, by string) error {
	if groupings[by] == nil {
		return usageErrorf("--by takes cause, step or source, not %q", by)
	}
	var queues []queueSummary
	err := t.eachDLQ(ctx, func(target *target, queue queueinfo.Info) error {
		summary, sources := dlq.Summary{By: groupings[by]}, dlq.Summary{By: dlq.BySource}
		view, err := t.read(ctx, target, queue, func(l dlq.Letter) error {
			if l.Source == "" {
				return summary.Add(l)
			}
			return errors.Join(summary.Add(l), sources.Add(l))
		})
		if err != nil {
			return err
		}
		queues = append(queues, queueSummary{view, by, summary.Total, summary.WithRecord, summary.Groups()})
		if !t.json {
			if len(queues) > 1 {
				fmt.Fprintln(t.stdout)
			}
			t.printSummary(queues[len(queues)-1], sources.Groups())
		}
		return nil
	})
	if t.json && len(queues) > 0 {
		err = errors.Join(err, t.printJSON(map[string]any{"queues": queues}))
	}
	return err
}

func (t *triage) printSummary(s queueSummary, sources []dlq.Group) {
	heading := deadLetters(s.Total)
	if s.Total < s.Read {
		heading = fmt.Sprintf("%s selected, of %s read", heading, termtext.Count(s.Read))
	}
	fmt.Fprintf(t.stdout, "%s: %s\n", t.stdout.bold.Render(s.DLQ), heading)
	if s.Total > 0 {
		fmt.Fprintf(t.stdout, "\n%s\n", t.groupTable(s))
		fmt.Fprintf(t.stdout, "%s of %s have a failure record (%d%%).\n", termtext.Count(s.WithRecord), termtext.Count(s.Total), 100*s.WithRecord/s.Total)
	}
	if s.WithRecord == 0 && s.Total > 0 {
		fmt.Fprintln(t.stdout, termtext.Line(t.records.hint()))
	}
	if len(sources) > 1 && s.By != "source" {
		fmt.Fprintf(t.stdout, "Several queues share this one: %s. Select with --source.\n", termtext.Line(countsOf(sources)))
	}
	t.printLimits(s.View)
}

func (t *triage) groupTable(s queueSummary) string {
	const expiryColumn, figuresWidth = 4, 48
	exampleWidth := 60
	if width := t.stdout.width(); width > 0 { // the example gives way, so that nothing else is cut
		nameWidth := len(s.By)
		for _, g := range s.Groups {
			nameWidth = max(nameWidth, lipgloss.Width(termtext.Line(g.Name)))
		}
		exampleWidth = max(width-nameWidth-figuresWidth, 12)
	}
	rows := make([][]string, len(s.Groups))
	for i, g := range s.Groups {
		rows[i] = []string{
			g.Name, termtext.Count(g.Count), timeAgo(g.FirstSeen), timeAgo(g.LastSeen), timeUntil(g.ExpiresAt),
			preview(cmp.Or(g.Example.Detail, g.Example.Error, g.Example.Body), exampleWidth),
		}
	}
	headers := []string{strings.ToUpper(s.By), "COUNT", "FIRST SEEN", "LAST SEEN", "EXPIRES IN", "EXAMPLE"}
	return t.stdout.styledTable(headers, rows, func(row, column int) lipgloss.Style {
		if column == expiryColumn && time.Until(s.Groups[row].ExpiresAt) < 24*time.Hour {
			return t.stdout.bad
		}
		return lipgloss.NewStyle()
	})
}

func countsOf(groups []dlq.Group) string {
	parts := make([]string, len(groups))
	for i, g := range groups {
		parts[i] = fmt.Sprintf("%s (%s)", g.Name, termtext.Count(g.Count))
	}
	return strings.Join(parts, ", ")
}

// preview is the start of text on one line, safe for a terminal.
func preview(text string, width int) string {
	text = termtext.Truncate(text, 4*width) // room for indentation, which goes
	return termtext.Truncate(termtext.Line(strings.Join(strings.Fields(text), " ")), width)
}

func timeAgo(t time.Time) string {
	if t.IsZero() {
		return "unknown"
	}
	return termtext.Duration(max(time.Since(t).Round(time.Second), time.Second)) + " ago"
}

func timeUntil(t time.Time) string {
	if t.IsZero() {
		return "unknown"
	}
	return termtext.Duration(max(time.Until(t).Round(time.Second), 0))
}
