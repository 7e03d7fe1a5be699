// Package demo tells sqsward's whole story by running its real commands, and
// checks that each one did what the story says. It also keeps the same shop
// running, with an incident, for a console that has no AWS account.
package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// alarmMinute is how long a minute lasts for the emulator's alarms.
const alarmMinute = 250 * time.Millisecond

// Command is one run of the command line. It must see no setting but these.
type Command struct {
	Args           []string
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	AWS            aws.Config
}

// Config says where the demo runs and how it is shown.
type Config struct {
	// Execute runs a command and gives its exit code. Cancelling ctx is Ctrl-C.
	Execute func(ctx context.Context, command Command) int
	// Server stands in for AWS. Nil means an emulator in memory.
	Server *aws.Config
	// Account is set if Server is AWS itself.
	Account *Account
	Out     io.Writer
	Styles  Styles
}

// show is one performance.
type show struct {
	*narrator
	execute  func(context.Context, Command) int
	aws      aws.Config
	sqs      *sqs.Client
	embedded bool
	account  *Account
	pace

	queue    string
	storeDir string
	shop     shop
	shopURL  string
	worker   *runningWorker // nil until it is started

	hasAlarms, hasMoveTasks, countsReceives bool     // what the server offers
	gaps                                    []string // what it could not show

	dead       int // how many orders were dead-lettered
	alarmFired bool
}

// Run performs the demo. It removes what it made however it ends.
func Run(ctx context.Context, config Config) error {
	began := time.Now()
	s := &show{narrator: &narrator{out: config.Out, Styles: config.Styles}, execute: config.Execute, queue: "orders", embedded: config.Server == nil}
	s.account, s.pace = config.Account, paceOf(config)
	if s.embedded {
		emu := emulator.New(emulator.Options{AlarmPeriod: alarmMinute})
		defer emu.Close()
		s.aws = emu.AWSConfig()
	} else {
		s.aws, s.queue = *config.Server, "sqsward-demo-"+strings.ToLower(rand.Text()[:6])
	}
	s.sqs = sqs.NewFromConfig(s.aws)
	if s.account != nil {
		if goOn, err := s.offer(ctx); !goOn || err != nil {
			return err
		}
		began = time.Now()
	}
	if err := s.perform(ctx); err != nil {
		return err
	}
	s.heading("Every check passed, in %s.", termtext.Duration(time.Since(began)))
	if len(s.gaps) > 0 {
		s.caveat("Not shown on this server: %s. Plain sqsward demo shows all of it.", strings.Join(s.gaps, "; "))
	}
	s.say("For a queue of your own, begin with sqsward setup --help and sqsward work --help.")
	return nil
}

func (s *show) perform(ctx context.Context) (err error) {
	if err := s.surveyServer(ctx); err != nil {
		return err
	}
	if s.storeDir, err = os.MkdirTemp("", "sqsward-demo"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(s.storeDir)) }()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("open a loopback port for the demo's handler: %w", err)
	}
	server := &http.Server{Handler: &s.shop, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // were it to fail, so would the checks
	defer func() { _ = server.Close() }()
	s.shopURL = "http://" + listener.Addr().String()
	defer func() { err = errors.Join(err, s.stopWorker(), s.cleanServer(ctx)) }()

	s.introduce()
	for i, scene := range scenes {
		s.heading("%d. %s", i+1, scene.title)
		if err := scene.play(s, ctx); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return fmt.Errorf("the demo failed at step %d: %w", i+1, err)
		}
	}
	return nil
}

func (s *show) introduce() {
	s.heading("sqsward, from the first message to an empty dead-letter queue")
	switch {
	case s.embedded:
		s.say("These are the real commands, run on a built-in emulator of SQS, CloudWatch and SNS. " +
			"Nothing leaves this machine, and your own settings are not read.")
	case s.account != nil:
		s.say("These are the real commands, run on your account. SQS's counts lag, so the demo trusts a count only after it has not changed for %s.", termtext.Duration(s.countLag))
	default:
		s.say("These are the real commands, run on your server. All that they make there is removed at the end.")
	}
}

// command keeps a run from the user's own configuration and store.
func (s *show) command(args ...string) Command {
	return Command{Args: args, AWS: s.aws, Env: []string{
		"SQSWARD_STORE_URL=sqlite:" + filepath.Join(s.storeDir, "store.db"),
		"SQSWARD_RETRY_STRATEGY=exponential", // jitter would add up to three seconds
		"SQSWARD_POLL_WAIT=1s",
	}}
}

// run shows a command with its output, checks its exit code, and returns that output.
func (s *show) run(ctx context.Context, wantCode int, command Command) (string, error) {
	s.prompt(command.Args)
	var output strings.Builder
	var previous string
	printer := lines(func(line string) {
		output.WriteString(line + "\n")
		if line != previous { // progress repeats itself while counts lag
			s.quote(line)
		}
		previous = line
	})
	command.Stdout, command.Stderr = printer, printer
	if code := s.execute(ctx, command); code != wantCode {
		return "", fmt.Errorf("sqsward %s exited with code %d, not %d", command.Args[0], code, wantCode)
	}
	return output.String(), nil
}

// ask runs a command out of sight, and returns its standard output.
func (s *show) ask(ctx context.Context, args ...string) (string, error) {
	var stdout, stderr strings.Builder
	command := s.command(args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	if s.execute(ctx, command) != 0 {
		return "", errors.New(strings.TrimPrefix(strings.TrimSpace(stderr.String()), "sqsward: "))
	}
	return stdout.String(), nil
}
