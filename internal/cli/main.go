// Package cli is the sqsward command line: flags, questions and printing.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sqsward/sqsward/internal/aws/awsenv"
	"github.com/sqsward/sqsward/internal/daemon"
)

// Process is all that one run of the command line sees of the world. Runs
// share nothing, so several can go on at once.
type Process struct {
	Args []string // without the program's name
	// A nil stream is empty, or discards what is written.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Env            []string
	// ConfigDir is searched for sqsward.yaml. Empty means no search.
	ConfigDir string
	// AWS, if set, is used in place of the SDK's own variables and files.
	AWS *aws.Config

	extensions []daemon.Extension // of a worker, besides its usual ones
}

// Main runs the command line of this process and gives its exit code. The
// first SIGINT or SIGTERM cancels the command; a second exits at once.
func Main() int {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		awaitSecondSignal(signals, cancel)
		fmt.Fprintln(os.Stderr, "sqsward: stopped at once by a second signal")
		os.Exit(exitFailed)
	}()
	return Run(ctx, Process{
		Args: os.Args[1:], Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		Env: os.Environ(), ConfigDir: ".",
	})
}

// signalEcho is how soon a repeat counts as the same signal: timeout(1) and
// some supervisors send one to the process and then one to its group.
const signalEcho = 200 * time.Millisecond

func awaitSecondSignal(signals <-chan os.Signal, onFirst func()) {
	<-signals
	first := time.Now()
	onFirst()
	for range signals {
		if time.Since(first) >= signalEcho {
			return
		}
	}
}

// Run runs one command and gives its exit code. Cancelling ctx is Ctrl-C.
func Run(ctx context.Context, p Process) int {
	a := newApp(p)
	cmd, err := newRootCommand(a).ExecuteContextC(awsenv.WithMFA(ctx, a.askMFA))
	if err != nil && a.cmd == nil {
		err = commandLineError(cmd, err)
	}
	if err != nil && a.log == nil && a.intendedLogFormat() == "json" { // a log collector must be able to read these last words too
		a.log = slog.New(slog.NewJSONHandler(a.stderr, nil))
	}
	if a.ops != nil {
		err = errors.Join(err, a.ops.Close())
	}
	a.bar.finish()
	return a.exit(err)
}
