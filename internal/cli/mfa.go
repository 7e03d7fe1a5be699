package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/sqsward/sqsward/internal/aws/awsenv"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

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
