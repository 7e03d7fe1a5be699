package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

func newDLQSummaryCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "summary",
		Short: "Count dead letters by cause, by error or by any field",
		Example: `  sqsward dlq summary --queue jobs
  sqsward dlq summary --queue jobs --since 2h --json
  sqsward dlq summary --queue orders --by step
  sqsward dlq summary --queue jobs --by error
  sqsward dlq summary --queue jobs --by release
  sqsward dlq summary --dlq orders-dlq --by .customer.country`,
	}
	by := cmd.Flags().String("by", "cause", "Group by cause, error, release (of the handler), step (of a workflow), source (queue), or a jq expression such as .tenant.")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.summarise(cmd.Context(), *by) }
	return a.share(readsLetters|withScope, cmd)
}

func (a *app) summarise(ctx context.Context, by string) error {
	queues := []ops.Summary{}
	err := a.ops.Summarise(ctx, ops.SummaryRequest{Reading: a.reading, By: by}, a.scanHooks(), func(summary ops.Summary) {
		queues = append(queues, summary)
		if !a.json {
			if len(queues) > 1 {
				fmt.Fprintln(a.stdout)
			}
			a.printSummary(summary)
		}
	})
	if a.json && (len(queues) > 0 || err == nil) {
		err = errors.Join(err, a.printJSON(map[string]any{"queues": queues}))
	}
	return err
}

func (a *app) printSummary(s ops.Summary) {
	heading := deadLetters(s.Total)
	if s.Total < s.Read {
		heading = fmt.Sprintf("%s selected, of %s read", heading, termtext.Count(s.Read))
	}
	fmt.Fprintf(a.stdout, "%s: %s\n", a.stdout.bold.Render(s.DLQ), heading)
	if s.Total > 0 {
		fmt.Fprintln(a.stdout)
		a.printGroupTable(s)
		fmt.Fprintf(a.stdout, "\n%s of %s have a failure record (%d%%).\n", termtext.Count(s.WithRecord), termtext.Count(s.Total), 100*s.WithRecord/s.Total)
	}
	if s.Stated > 0 {
		fmt.Fprintf(a.stdout, "%s of %s have a cause that is stated in the message itself.\n", termtext.Count(s.Stated), termtext.Count(s.Total))
	}
	if s.SentBack > 0 {
		fmt.Fprintf(a.stdout, "%s of %s had been replayed or redriven before, and failed again. dlq show gives the history of each.\n", termtext.Count(s.SentBack), termtext.Count(s.Total))
	}
	if s.By == "error" && s.Total > 0 {
		fmt.Fprintln(a.stdout, "Select a group with --error KEY.")
		a.printTraits(s.Groups)
	} else if s.By == "cause" && slices.ContainsFunc(s.Groups, func(g dlq.Group) bool { return g.Kinds > 1 }) {
		fmt.Fprintln(a.stdout, "A cause covers several kinds of error, and the example is the most common one. See them all with --by error.")
	}
	if s.WithRecord == 0 && s.Total > s.Stated {
		fmt.Fprintln(a.stdout, termtext.Line(a.ops.WhyNoRecords()))
	}
	if len(s.Sources) > 1 && s.By != "source" {
		fmt.Fprintf(a.stdout, "Several queues share this one: %s. Select with --source.\n", termtext.Line(countsOf(s.Sources)))
	}
	a.printLimits(s.View)
}

func (a *app) printGroupTable(s ops.Summary) {
	const expiryColumn, figuresWidth = 4, 48
	if s.By == "error" {
		a.printErrorTable(s)
		return
	}
	exampleWidth := 60
	if width := a.stdout.width(); width > 0 { // the example gives way, so that nothing else is cut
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
			exampleOf(g, exampleWidth),
		}
	}
	heading := s.By
	if slices.Contains([]string{"cause", "release", "step", "source"}, s.By) {
		heading = strings.ToUpper(s.By)
	}
	headers := []string{termtext.Line(heading), "COUNT", "FIRST SEEN", "LAST SEEN", "EXPIRES IN", "EXAMPLE"}
	a.stdout.table(headers, rows, func(row, column int) lipgloss.Style {
		return a.stdout.badIf(column == expiryColumn && time.Until(s.Groups[row].ExpiresAt) < 24*time.Hour)
	})
}

// printErrorTable has no example, as the name of an error group is one.
func (a *app) printErrorTable(s ops.Summary) {
	headers, releasesWidth := []string{"KEY", "COUNT", "FIRST SEEN", "LAST SEEN"}, 0
	for _, g := range s.Groups {
		releasesWidth = max(releasesWidth, lipgloss.Width(releasesOf(g)))
	}
	if releasesWidth > 0 {
		headers, releasesWidth = append(headers, "RELEASES"), max(releasesWidth, len("RELEASES"))+2
	}
	rows := make([][]string, len(s.Groups))
	for i, g := range s.Groups {
		rows[i] = []string{g.Key, termtext.Count(g.Count), timeAgo(g.FirstSeen), timeAgo(g.LastSeen), releasesOf(g)}[:len(headers)]
		if width := a.stdout.width(); width > 0 {
			g.Name = preview(g.Name, max(width-44-releasesWidth, 20))
		}
		rows[i] = append(rows[i], g.Name)
	}
	a.stdout.table(append(headers, "ERROR"), rows, nil)
}

// releasesOf names an image without its registry, to leave room for the error.
func releasesOf(g dlq.Group) string {
	short := func(release string) string { return release[strings.LastIndexByte(release, '/')+1:] }
	text := short(g.First)
	if g.Last != g.First {
		text += " to " + short(g.Last)
	}
	switch {
	case g.HealedUnder != "":
		text += " (back; healed under " + short(g.HealedUnder) + ")"
	case g.NewIn != "":
		text += " (new)"
	}
	return strings.TrimSpace(text)
}

func (a *app) printTraits(groups []dlq.Group) {
	for _, g := range groups {
		if len(g.Traits) > 0 {
			fmt.Fprintf(a.stdout, "\nWhat the %s of %s have in common:\n", termtext.Count(g.Count), g.Key)
		}
		for _, trait := range g.Traits {
			selection := flagToPaste("--where", trait.Where)
			if trait.Payload {
				selection += " --payload"
			}
			a.sayf("  %s (%s)", trait, selection)
		}
	}
}

func exampleOf(g dlq.Group, width int) string {
	share := ""
	if g.Kinds > 1 {
		share = fmt.Sprintf(" (%s of %s; %s kinds)", termtext.Count(g.Example.Count), termtext.Count(g.Count), termtext.Count(g.Kinds))
	}
	return preview(cmp.Or(g.Example.Detail, g.Example.Error, g.Example.Body), max(width-len(share), 12)) + share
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
