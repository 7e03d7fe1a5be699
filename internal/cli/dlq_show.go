package cli

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/checkpoint"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

func newDLQShowCommand(a *app) *cobra.Command {
	return a.share(readsLetters, &cobra.Command{
		Use:   "show [ID]",
		Short: "Show one dead letter, with every failed attempt",
		Long:  "Show one dead letter, with every failed attempt. Without an id, show the first that the selection flags match.",
		Example: `  sqsward dlq show 5fea7756-0ea4-451a-a703-a558b933e274 --queue jobs
  sqsward dlq show --queue jobs --cause timeout`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, ids []string) error { return a.show(cmd.Context(), ids) },
	})
}

func (a *app) show(ctx context.Context, ids []string) error {
	for _, id := range ids {
		a.reading.IDs = append(a.reading.IDs, strings.TrimSpace(id))
	}
	if a.selectionText() == "" && len(a.reading.IDs) == 0 {
		return problem.Invalidf("name a message: give an id that dlq list printed, or select one with --cause or --where")
	}
	found, err := a.ops.Show(ctx, a.reading, a.scanHooks())
	if found == nil {
		return err
	}
	return errors.Join(err, a.print(found, func() { a.printLetter(*found) }))
}

func (a *app) printLetter(l ops.Shown) {
	fmt.Fprintf(a.stdout, "%s in %s\n", a.stdout.bold.Render(termtext.Line(l.ID)), l.DLQ)
	a.printFields("  ", "cause", l.Cause, "source", l.Source, "first id", l.FirstID, "sent", fmt.Sprintf("%s (%s)", utcTime(l.FirstSent()), timeAgo(l.FirstSent())),
		"expires in", timeUntil(l.ExpiresAt), "group", l.GroupID, "trace header", l.TraceHeader)
	if s := l.Stated; s != nil {
		a.printHeading("The error that is recorded in the message, in the format that " + s.By + " writes")
		a.printFields("  ", "error", s.Error, "target", s.Target, "request id", s.RequestID, "no replay", s.NoPayload)
		a.printIndented("  | ", s.Detail)
	} else if l.Record == nil {
		a.printHeading("Attempts")
		fmt.Fprintln(a.stdout, "  None are on record.", termtext.Line(a.ops.WhyNoRecords()))
	} else {
		a.printAttempts(*l.Record)
	}
	if len(l.History) > 0 {
		a.printHeading("Earlier replays and redrives")
	}
	for _, step := range l.History {
		fmt.Fprintln(a.stdout, " ", termtext.Line(describeStep(step)))
	}
	if l.Workflow != nil {
		a.printWorkflow(*l.Workflow)
	}
	if len(l.Attributes) > 0 {
		a.printHeading("Attributes")
	}
	for _, name := range slices.Sorted(maps.Keys(l.Attributes)) {
		attribute := l.Attributes[name]
		if len(attribute.Binary) > 0 {
			attribute.Type, attribute.Value = attribute.Type+", in base64", base64.StdEncoding.EncodeToString(attribute.Binary)
		}
		a.sayf("  %s (%s): %s", name, attribute.Type, attribute.Value)
	}
	a.printHeading("Body, " + termtext.Bytes(len(l.Body)))
	a.printIndented("  ", l.Body)
}

func (a *app) printAttempts(record failure.Record) {
	a.printHeading("Attempts")
	for i, attempt := range record.Attempts {
		if i == 1 && record.Omitted > 0 {
			fmt.Fprintf(a.stdout, "  (%s not kept)\n", termtext.Plural(record.Omitted, "attempt"))
		}
		a.sayf("  receive %d, %s: %s (%s, %s)", attempt.ReceiveCount, utcTime(attempt.Time), attempt.Cause, attempt.Class, attempt.Phase)
		a.printFields("    ", "step", attempt.Step, "error", attempt.Error, "release", attempt.Release, "host", attempt.Host, "trace id", attempt.TraceID, "log ref", attempt.LogRef)
		a.printIndented("    | ", attempt.Detail)
	}
}

func (a *app) printWorkflow(saved checkpoint.Checkpoint) {
	a.printHeading(fmt.Sprintf("Workflow: %s, generation %d", saved.Status, saved.Generation))
	var steps []string
	for _, step := range saved.Steps {
		state := string(step.Status)
		if step.Optional {
			state += ", optional"
		}
		if step.InDoubt {
			state += ", may have taken effect"
		}
		steps = append(steps, step.Name, state)
	}
	a.printFields("  ", steps...)
	if outstanding := saved.Outstanding(); len(outstanding) > 0 {
		fmt.Fprintln(a.stdout, " ", a.stdout.warn.Render("Discarding it would not undo these steps:"), termtext.Line(strings.Join(outstanding, ", ")))
	}
	if len(saved.Errors) > 0 {
		a.printHeading("Workflow errors")
	}
	for i, entry := range saved.Errors {
		if i == 1 && saved.Omitted > 0 {
			fmt.Fprintf(a.stdout, "  (%s not kept)\n", termtext.Plural(saved.Omitted, "error"))
		}
		if entry.Undo {
			entry.Step = "undoing " + entry.Step
		}
		a.sayf("  %s, generation %d, %s: %s (%s): %s", utcTime(entry.Time), entry.Generation, entry.Step, entry.Cause, entry.Class, entry.Error)
	}
}

func (a *app) printHeading(text string) {
	fmt.Fprintf(a.stdout, "\n%s\n", a.stdout.bold.Render(termtext.Line(text)))
}

func (a *app) printIndented(indent, text string) {
	for line := range strings.Lines(termtext.Block(text)) {
		fmt.Fprintln(a.stdout, indent+strings.TrimSuffix(line, "\n"))
	}
}

func utcTime(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }
