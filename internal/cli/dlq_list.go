package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

func newDLQListCommand(a *app) *cobra.Command {
	return a.share(readsLetters, &cobra.Command{
		Use:   "list",
		Short: "List dead letters, oldest first",
		Example: `  sqsward dlq list --queue jobs --cause http-422
  sqsward dlq list --queue jobs --where '.customer == 42' --json`,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.list(cmd.Context()) },
	})
}

// list prints only once the messages are released, so that a pager holds none.
func (a *app) list(ctx context.Context) (err error) {
	var letters dlq.Spool[ops.Listed]
	defer func() { err = errors.Join(err, letters.Close()) }()
	idWidth, causeWidth := len("ID"), len("CAUSE")
	views, err := a.ops.List(ctx, a.reading, a.scanHooks(), func(l ops.Listed) error {
		idWidth, causeWidth = max(idWidth, len(l.ID)), max(causeWidth, utf8.RuneCountInString(listedCause(l)))
		return letters.Add(l, l.FailedAt())
	})
	switch {
	case len(views) == 0 || ctx.Err() != nil:
		return err
	case a.json:
		return errors.Join(err, printJSONList(a, map[string]any{"queues": views}, "messages", letters.All()))
	case letters.Len() == 0:
		a.noteNoMatch(views...)
	default:
		err = errors.Join(err, a.printLetters(letters.All(), views, idWidth, causeWidth))
	}
	for _, view := range views {
		a.printLimits(view)
	}
	return err
}

func listedCause(l ops.Listed) string {
	if l.SentBack {
		return termtext.Line(l.Cause) + " (sent back before)"
	}
	return termtext.Line(l.Cause)
}

// printLetters lays out each row by itself, as there may be very many.
func (a *app) printLetters(letters iter.Seq2[ops.Listed, error], views []dlq.View, idWidth, causeWidth int) error {
	queueWidth := len("DLQ")
	for _, view := range views {
		queueWidth = max(queueWidth, len(view.DLQ))
	}
	columns := func(queue, id, failed, cause string) string {
		text := fmt.Sprintf("%-*s  %-19s  %-*s  ", idWidth, id, failed, causeWidth, cause)
		if len(views) > 1 {
			text = fmt.Sprintf("%-*s  %s", queueWidth, queue, text)
		}
		return text
	}
	header := columns("DLQ", "ID", "FAILED (UTC)", "CAUSE")
	bodyWidth := 80
	if width := a.stdout.width(); width > 0 {
		bodyWidth = max(width-len(header), 20)
	}
	fmt.Fprintln(a.stdout, a.stdout.bold.Render(header+"BODY"))
	for l, err := range letters {
		if err == nil {
			_, err = fmt.Fprintln(a.stdout, columns(l.DLQ, termtext.Line(l.ID), l.FailedAt().Format(time.DateTime), listedCause(l))+preview(l.Body, bodyWidth))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *app) noteNoMatch(views ...dlq.View) {
	for _, view := range views {
		if view.Read == 0 {
			a.notef("No dead letters were found in %s.", view.DLQ)
		} else {
			a.notef("Nothing matches among the %s read from %s.", deadLetters(view.Read), view.DLQ)
		}
	}
}

// printJSONList prints one document: the fields of head, and under name a list
// that need not fit in memory.
func printJSONList[T any](a *app, head any, name string, items iter.Seq2[T, error]) error {
	fields, err := jsonText(head, "")
	if err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "%s,%q:[\n", strings.TrimSuffix(fields, "}\n"), name)
	separator := ""
	for item, err := range items {
		if err != nil {
			return err
		}
		fmt.Fprint(a.stdout, separator)
		if err := a.printJSONLine(item); err != nil {
			return err
		}
		separator = ","
	}
	_, err = fmt.Fprintln(a.stdout, "]}")
	return err
}
