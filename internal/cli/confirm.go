package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/sqsward/sqsward/internal/aws/awsenv"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

var errDeclined = errors.New("not confirmed; nothing was changed")

// confirm returns nil if the user agrees to a question such as "Move 40
// messages to jobs?". Off a terminal only --yes agrees.
func (a *app) confirm(ctx context.Context, question string) error {
	if a.yes {
		return nil
	}
	question = termtext.Line(question)
	if !isTerminal(a.stdin) {
		return problem.Invalidf("%s There is no terminal to confirm on: pass --yes to agree, or --dry-run to look first", question)
	}
	fmt.Fprintf(a.stderr, "%s [y/N] ", a.stderr.bold.Render(question))
	answers := make(chan string, 1)
	go func() { answers <- readAnswer(a.stdin) }() // a read cannot be cancelled
	select {
	case <-ctx.Done():
		fmt.Fprintln(a.stderr)
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	}
	return errDeclined
}

// readAnswer takes a byte at a time, to leave the answer to the next question unread.
func readAnswer(r io.Reader) string {
	var line []byte
	for next := make([]byte, 1); ; line = append(line, next[0]) {
		if _, err := io.ReadFull(r, next); err != nil || next[0] == '\n' {
			return strings.ToLower(strings.TrimSpace(string(line)))
		}
	}
}

// askMFA reads from the terminal itself if standard input carries data, as for send.
func (a *app) askMFA(device string) (string, error) {
	keyboard := a.stdin
	if !isTerminal(keyboard) {
		if !isTerminal(a.process.Stderr) {
			return "", awsenv.ErrNobodyToAsk
		}
		tty, err := os.Open("/dev/tty")
		if err != nil {
			return "", awsenv.ErrNobodyToAsk
		}
		defer func() { _ = tty.Close() }() // only read
		keyboard = tty
	}
	fmt.Fprintf(a.stderr, "%s ", a.stderr.bold.Render("MFA code for "+termtext.Line(device)+":"))
	return strings.ReplaceAll(readAnswer(keyboard), " ", ""), nil // apps show it as "123 456"
}
