package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// longestCommand is what every shell takes. It has room for about 200 ids.
const longestCommand = 8000

// command is a command line in the making. Each flag and its value are one part.
type command []string

func (c *Console) command(name string, ref ops.Ref) command {
	return command{"sqsward", name, c.options.LettersSelector(ref)}
}

// flag leaves out a value that is empty, zero or false.
func (c command) flag(name string, value any) command {
	switch value {
	case "", 0, false:
		return c
	case true:
		name = "--" + name
	default:
		name = "--" + name + " " + termtext.ShellWord(fmt.Sprint(value))
	}
	if last := len(c) - 1; strings.HasPrefix(c[last], "-- ") { // an argument, which may itself start with a dash
		return slices.Insert(slices.Clone(c), last, name)
	}
	return append(c, name)
}

func (c command) String() string { return strings.Join(c, " ") }

// Fits reports whether the command is short enough to paste.
func (c command) Fits() bool { return len(c.String()) <= longestCommand }

// commandOf is the command that does the same.
func (c *Console) commandOf(p *preview) command {
	ref := p.queue.Ref
	switch p.Action {
	case ops.ActRedrive:
		cfg := p.Redrive.Config
		return c.command("redrive start", ref).flag("rate", cfg.Rate).flag("canary", cfg.Canary).flag("ramp", cfg.MaxRate > 0).flag("max-rate", cfg.MaxRate).flag("to", p.Redrive.To)
	case ops.ActCancel:
		cmd := c.command("jobs cancel", ref).flag("partition", p.Cancel.Partition)
		if p.Cancel.Job == "" {
			return cmd
		}
		return append(cmd, "-- "+termtext.ShellWord(p.Cancel.Job))
	case ops.ActHeal:
		return c.command("dlq heal", ref)
	case ops.ActUndo:
		cmd := c.command("dlq import", ref).flag("file", p.Undo.File)
		if p.Undo.Restored+p.Undo.InQueue > 0 {
			cmd = cmd.flag("id", strings.Join(p.Undo.IDs, ","))
		}
		return cmd
	}
	name := string(p.Action)
	if p.Action == ops.ActDownload {
		name = "export"
	}
	cmd, edit := c.command("dlq "+name, p.Preview.Ref), p.Edit
	payload := edit.JQ != "" && edit.Payload
	if p.ByID() {
		cmd = cmd.flag("id", strings.Join(p.Letters.IDs(), ","))
	} else {
		cmd, payload = cmd.search(p.Letters.By), payload || (p.Letters.By.Where != "" && p.Letters.By.Payload)
	}
	cmd = cmd.flag("payload", payload).flag("edit", edit.JQ).flag("workflows", p.Replay.Workflows)
	if edit.Body != "" {
		cmd = cmd.flag("edit-command", printerOf(edit.Body, p.Letters.Page(0, 1)[0].Body))
	}
	if p.Action == ops.ActDownload {
		cmd = cmd.flag("file", p.Letters.DLQ+".jsonl")
	}
	if p.Action == ops.ActReplay && p.Replay.Rate != ops.DefaultReplayRate {
		cmd = cmd.flag("rate", int(p.Replay.Rate))
	}
	return cmd.flag("canary", p.Replay.Canary).flag("to", p.Replay.To).flag("allow-chained", p.Letters.Chained())
}

// ByID reports whether the command has to name each letter, as no search would do
// the same. A command has one --payload, for both its condition and its edit.
func (p *preview) ByID() bool {
	edit := p.Edit
	return len(p.Letters.By.IDs) > 0 || edit.Body != "" || (p.Letters.By.Where != "" && edit.JQ != "" && p.Letters.By.Payload != edit.Payload)
}

func (c command) search(by ops.Selection) command {
	if slices.Contains(by.Causes, dlq.NoRecord) && len(by.Errors) == 0 {
		by.Causes, by.Errors = nil, by.Causes // that --cause also takes letters that state their own
	}
	for i, values := range [][]string{by.Causes, by.Errors, by.Sources, by.Releases, by.Contains} {
		for _, value := range values {
			c = c.flag([]string{"cause", "error", "source", "release", "contains"}[i], value)
		}
	}
	return c.flag("where", by.Where)
}

// printerOf is an --edit-command that gives body. That flag drops a last line break if the original had none.
func printerOf(body, original string) string {
	if strings.HasSuffix(body, "\n") && !strings.HasSuffix(original, "\n") {
		body += "\n"
	}
	return "printf %s " + termtext.ShellWord(body)
}
