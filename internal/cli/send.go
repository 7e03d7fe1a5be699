package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/ops/send"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

type sendCommand struct {
	*app
	options send.Options
	file    string
	whole   bool
}

func newSendCommand(a *app) *cobra.Command {
	c := &sendCommand{app: a}
	cmd := &cobra.Command{
		Use:   "send [BODY]",
		Short: "Send one message, or one for each line of a file or standard input",
		Long: `Send one message, or one for each line of a file or standard input.

Blank lines are skipped; the others are sent exactly as written. A file is
checked first, and if any line cannot be sent then none is. From a pipe, lines
go out as they come, and those that fail are reported by number (exit code 3).`,
		Example: `  sqsward send --queue jobs '{"order": 7}'
  sqsward send --queue jobs --file orders.jsonl --attribute tenant=acme
  sqsward send --queue jobs --file order.json --whole
  seq 100 | sqsward send --queue jobs.fifo --group numbers`,
		Args: func(_ *cobra.Command, args []string) error {
			switch {
			case len(args) > 1:
				return errors.New("send takes one body: put it in quotes")
			case len(args) == 1 && c.file != "":
				return errors.New("give a body or --file, not both")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) },
	}
	flags := cmd.Flags()
	flags.StringVar(&c.file, "file", "", "Read messages from this `file`; - is standard input.")
	onlyOnce(cmd, "file", "send one file at a time")
	flags.BoolVar(&c.whole, "whole", false, "Send all of the input as one message.")
	flags.StringArrayVar(&c.options.Attributes, "attribute", nil, "Message attribute: `NAME=value`, NAME:Number=5 or NAME:Binary=BASE64. Can be repeated.")
	flags.StringVar(&c.options.Group, "group", "", "Message group `id`, which a FIFO queue needs.")
	flags.StringVar(&c.options.DedupID, "dedup-id", "", "FIFO deduplication `id`; each line of a file gets ID-LINE. By default a new id, unless the queue deduplicates by content.")
	durationFlag(cmd, &c.options.Delay, "delay", 0, "Keep each message hidden at first, for up to 15m.")
	return a.share(withJSON|withDryRun|noEmptyFlags, cmd)
}

func (c *sendCommand) run(ctx context.Context, args []string) error {
	if len(args) == 0 && c.file == "" && isTerminal(c.stdin) {
		return problem.Invalidf("nothing to send: give a body, pass --file, or pipe lines in")
	}
	source, err := c.open()
	if err != nil {
		return problem.Invalid(err)
	}
	if file, ok := source.(*os.File); ok && source != c.stdin {
		defer func() { _ = file.Close() }() // only read
	}
	sender, err := c.ops.Sender(ctx, c.options)
	if err != nil {
		return err
	}
	input, total, err := c.prepare(sender.Template, source, args)
	if err != nil {
		return problem.Invalidf("nothing was sent: %w", err)
	}
	if c.dryRun {
		return c.report(sender.Queue, send.Result{Sent: total, Failed: []send.Failure{}}, nil)
	}
	var sent atomic.Int64
	result, err := sender.Send(ctx, input, func(n int) { c.bar.show("sent", int(sent.Add(int64(n))), total, "") })
	return c.report(sender.Queue, result, err)
}

func (c *sendCommand) open() (io.Reader, error) {
	if c.file == "" || c.file == "-" {
		return c.stdin, nil
	}
	if info, err := os.Stat(c.file); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a directory: --file takes a file with a message on each line", c.file)
	}
	return os.Open(c.file)
}

// prepare checks all of the input where it can be read twice, and then knows
// the number of messages.
func (c *sendCommand) prepare(template *send.Template, source io.Reader, args []string) (input send.Input, total int, err error) {
	switch {
	case len(args) == 1 && args[0] != "-":
		input, err = template.One(args[0])
		return input, 1, err
	case c.whole:
		input, err = template.Whole(source)
		return input, 1, err
	}
	if again := rereader(source); again != nil || c.dryRun {
		if total, err = send.Count(c.warnOfNonJSON(template.Lines(source))); err != nil {
			return nil, 0, fmt.Errorf("in %s:\n%w", cmp.Or(c.file, "standard input"), err)
		}
		source = again
	}
	return template.Lines(source), total, nil
}

// warnOfNonJSON does not refuse, because people send malformed messages on purpose.
func (c *sendCommand) warnOfNonJSON(input send.Input) send.Input {
	expected := slices.Contains([]string{".json", ".jsonl", ".ndjson"}, strings.ToLower(filepath.Ext(c.file)))
	return func(yield func(send.Message, error) bool) {
		for m, err := range input {
			if expected && err == nil && !json.Valid([]byte(m.Body)) {
				c.warnf("%s: line %d is not JSON; lines that are not JSON are sent as messages too", c.file, m.Line)
				expected = false
			}
			if !yield(m, err) {
				return
			}
		}
	}
}

// rereader gives what is now left of a regular file, and nil for anything else.
func rereader(source io.Reader) io.Reader {
	file, ok := source.(*os.File)
	if !ok {
		return nil
	}
	info, statErr := file.Stat()
	offset, seekErr := file.Seek(0, io.SeekCurrent)
	if statErr != nil || seekErr != nil || !info.Mode().IsRegular() {
		return nil
	}
	return io.NewSectionReader(file, offset, info.Size()-offset)
}

func (c *sendCommand) report(queue string, result send.Result, stopped error) error {
	count := termtext.Plural(result.Sent, "message")
	switch {
	case c.json:
		if err := c.printJSON(struct {
			Queue  string `json:"queue"`
			DryRun bool   `json:"dry_run"`
			send.Result
		}{queue, c.dryRun, result}); err != nil {
			return err
		}
	case c.dryRun:
		fmt.Fprintf(c.stdout, "Would send %s to %s.\n", count, queue)
	case result.MessageID != "":
		fmt.Fprintf(c.stdout, "Sent %s to %s, with id %s.\n", count, queue, termtext.Line(result.MessageID))
	case result.Sent > 0 || stopped == nil && len(result.Failed) == 0:
		fmt.Fprintf(c.stdout, "Sent %s to %s.\n", count, queue)
	}
	if result.Duplicates > 0 {
		c.warnf("%s deduplicates by content, and dropped %s: pass --dedup-id to keep them", queue, termtext.Plural(result.Duplicates, "repeated line"))
	}
	return c.outcome(result, stopped)
}

func (c *sendCommand) outcome(result send.Result, stopped error) error {
	if errors.Is(stopped, context.Canceled) {
		stopped = errors.New("interrupted")
	}
	switch {
	case errors.Is(stopped, send.ErrMultilineJSON):
		return problem.Invalid(stopped)
	case stopped == nil && len(result.Failed) == 0:
		return nil
	case result.LastLine == 0 && stopped == nil:
		return fmt.Errorf("SQS refused the message: %s", result.Failed[0].Error)
	case result.LastLine == 0:
		return stopped
	}
	for _, lines := range send.Summarize(result.Failed) {
		c.notef("%s", lines)
	}
	err := fmt.Errorf("%s failed", termtext.Plural(len(result.Failed), "line"))
	if stopped != nil {
		err = fmt.Errorf("%w; nothing after line %d was sent", stopped, result.LastLine)
	}
	if result.Sent > 0 {
		return problem.Troublef("%w", err)
	}
	return err
}
