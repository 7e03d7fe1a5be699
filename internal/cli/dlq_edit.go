package cli

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sqsward/sqsward/internal/aws/sqsrules"
	"github.com/sqsward/sqsward/internal/daemon/forward"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

const editCommandTimeout = 30 * time.Second

// commandEditor hands the user's command line to a shell. A message reaches it
// only on standard input and in the environment.
func commandEditor(commandLine string, environ []string) (ops.Editor, error) {
	args := []string{"/bin/sh", "-c", commandLine}
	if runtime.GOOS == "windows" {
		args = []string{"cmd", "/C", commandLine}
	}
	command, err := forward.NewCommand(forward.CommandConfig{Args: args, Environ: environ})
	if err != nil {
		return nil, fmt.Errorf("--edit-command: %w", err)
	}
	return func(ctx context.Context, l dlq.Letter) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, editCommandTimeout)
		defer cancel()
		out, err := command.Call(ctx, l.ForHandler(), forward.Extra{MaxOutput: sqsrules.MaxSize + len("\r\n")})
		if stderr := failure.Notes(err).Detail; stderr != "" {
			return "", fmt.Errorf("%w: %s", err, lastLine(stderr))
		}
		body := string(out)
		if before, found := strings.CutSuffix(body, "\n"); found && !strings.HasSuffix(l.Body, "\n") {
			body = strings.TrimSuffix(before, "\r") // most programs end their output with one
		}
		return body, err
	}, nil
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return preview(text[strings.LastIndexByte(text, '\n')+1:], 200)
}

type plannedLetter struct {
	ID     string `json:"id"`
	Cause  string `json:"cause"`
	To     string `json:"to,omitempty"`
	Before string `json:"before,omitempty"` // set if the edit changes the body
	After  string `json:"after,omitempty"`
}

// printPlan is the output of a dry run.
func (a *app) printPlan(plan dlq.Plan, sentence string, editing bool) error {
	if a.json {
		head := struct {
			DryRun bool `json:"dry_run"`
			dlq.View
			Selected int           `json:"selected"`
			More     bool          `json:"more"`
			Problems []dlq.Problem `json:"problems,omitempty"`
		}{true, plan.View, plan.Count + plan.Skipped, plan.More, plan.Problems}
		return printJSONList(a, head, "messages", func(yield func(plannedLetter, error) bool) {
			plan.Letters(func(p dlq.Outgoing, err error) bool {
				planned := plannedLetter{ID: p.ID, Cause: p.Cause, To: p.To.Name, After: p.Edited}
				if p.Edited != "" {
					planned.Before = p.Body
				}
				return yield(planned, err)
			})
		})
	}
	for p, err := range plan.Letters {
		if err != nil {
			return err
		}
		heading := termtext.Line(p.ID + "  " + p.Cause)
		if p.Edited != "" {
			before, after := changedPart(p.Body, p.Edited)
			heading += "\n" + a.stdout.bad.Render("- "+termtext.Line(before)) + "\n" + a.stdout.good.Render("+ "+termtext.Line(after))
		} else if editing {
			heading += "  (not changed by the edit)"
		}
		if _, err := fmt.Fprintln(a.stdout, heading); err != nil {
			return err
		}
	}
	if plan.Count > 0 {
		a.sayf("%s. Nothing was changed.", sentence)
	}
	return nil
}

// changedPart drops what two texts share at either end, but for some context.
// Bodies are mostly one long line, of which a line diff would show all.
func changedPart(before, after string) (string, string) {
	const margin = 60
	shortest, head, tail := min(len(before), len(after)), 0, 0
	for head < shortest && before[head] == after[head] {
		head++
	}
	for head+tail < shortest && before[len(before)-1-tail] == after[len(after)-1-tail] {
		tail++
	}
	cut := func(text string) string {
		start, end := max(head-margin, 0), len(text)-max(tail-margin, 0)
		for start > 0 && !utf8.RuneStart(text[start]) {
			start--
		}
		for end < len(text) && !utf8.RuneStart(text[end]) {
			end++
		}
		return strings.Repeat("…", min(start, 1)) + text[start:end] + strings.Repeat("…", min(len(text)-end, 1))
	}
	return cut(before), cut(after)
}
