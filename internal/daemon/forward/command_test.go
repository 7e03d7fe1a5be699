//go:build unix

package forward

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/worker"
)

func script(t *testing.T, config CommandConfig, source string) *Command {
	t.Helper()
	config.Args = []string{"sh", "-c", source}
	config.Environ = append(config.Environ, "PATH="+os.Getenv("PATH"))
	c, err := NewCommand(config)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestCommandGetsTheBodyOnStdinAndItsOutputIsPassedOn(t *testing.T) {
	var stdout, stderr strings.Builder
	err := script(t, CommandConfig{Stdout: &stdout, Stderr: &stderr}, "cat; echo done >&2").Handle(t.Context(), order())
	if err != nil || stdout.String() != string(order().Body) || stderr.String() != "done\n" {
		t.Errorf("stdout %q, stderr %q, error %v", &stdout, &stderr, err)
	}
}

func TestCommandGetsTheFactsInItsEnvironment(t *testing.T) {
	m := order()
	m.Attributes["tenant_id"] = text("clashes with tenant.id")
	m.Attributes["nul"] = text("a\x00b")
	m.Attributes["huge"] = text(strings.Repeat("x", 1<<20))
	m.Attributes["shell"] = text("$(exit 1)")
	m.Attributes["a=b"] = text("c")
	c := script(t, CommandConfig{
		Environ: []string{"KEPT=1", "Mode=inherited", "SQS_MESSAGE_ATTR_STALE=1"},
		Env:     map[string]string{"Mode": "set"},
	}, "env")
	output, err := c.Call(t.Context(), m, Extra{Facts: map[string]string{"Step": "charge"}, MaxOutput: 1 << 16})
	if err != nil {
		t.Fatal(err)
	}
	got := slices.DeleteFunc(strings.Split(strings.TrimSpace(string(output)), "\n"), func(line string) bool {
		name, _, _ := strings.Cut(line, "=")
		return slices.Contains([]string{"PATH", "PWD", "OLDPWD", "SHLVL", "_"}, name)
	})
	slices.Sort(got)
	want := []string{
		"KEPT=1",
		"Mode=set",
		"SQS_MESSAGE_ATTR_COUNT=3",
		"SQS_MESSAGE_ATTR_SHELL=$(exit 1)",
		"SQS_MESSAGE_ATTR_TENANT_ID=acme",
		"SQS_MESSAGE_ATTR_TRACEPARENT=" + traceparent,
		"SQS_MESSAGE_FIRST_RECEIVED_AT=2026-01-02T03:04:06Z",
		"SQS_MESSAGE_GROUP_ID=shop-7",
		"SQS_MESSAGE_ID=id-1",
		"SQS_MESSAGE_IDEMPOTENCY_KEY=order-42",
		"SQS_MESSAGE_MAX_RECEIVES=5",
		"SQS_MESSAGE_OMITTED_ATTRS=blob,huge,nul,tenant_id",
		"SQS_MESSAGE_QUEUE=orders",
		"SQS_MESSAGE_RECEIVE_COUNT=2",
		"SQS_MESSAGE_SENT_AT=2026-01-02T03:04:05Z",
		"SQS_MESSAGE_STEP=charge",
		"TRACEPARENT=" + traceparent,
		"_X_AMZN_TRACE_ID=Root=1-5759e988-bd862e3fe1be46a994272793",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("environment (-want +got):\n%s", diff)
	}
}

func TestExitDecidesTheClass(t *testing.T) {
	unread := &worker.Message{Body: make([]byte, 1<<20)}
	for source, want := range map[string]verdict{
		"exit 0":     {},
		"exit 1":     {Class: worker.ClassUnknown, Cause: "exit-1"},
		"exit 65":    {Class: worker.ClassPermanent, Cause: "exit-65"},
		"exit 75":    {Class: worker.ClassTransient, Cause: "exit-75"},
		"kill -9 $$": {Class: worker.ClassDefect, Cause: "signal-killed"},
	} {
		wantVerdict(t, script(t, CommandConfig{}, source).Handle(t.Context(), unread), want)
	}
}

func TestTheEndOfStderrIsKeptOutOfTheError(t *testing.T) {
	err := script(t, CommandConfig{}, "{ yes é | head -n 100000 | tr -d '\\n'; echo ' no such customer'; } >&2; exit 3").Handle(t.Context(), order())
	detail := failure.Notes(err).Detail
	if !strings.HasPrefix(detail, "éé") || !strings.HasSuffix(detail, "… no such customer") || len(detail) > failure.MaxDetail {
		t.Errorf("detail of %d bytes: %.20q", len(detail), detail)
	}
	if err.Error() != "sh exited with code 3" {
		t.Errorf("error = %q", err)
	}
}

func TestStdoutPastItsLimitIsPermanent(t *testing.T) {
	_, err := script(t, CommandConfig{}, "cat").Call(t.Context(), &worker.Message{Body: make([]byte, 1<<20)}, Extra{MaxOutput: 1<<20 - 1})
	wantVerdict(t, err, verdict{Class: worker.ClassPermanent, Cause: "output-too-large"})
}

// cancelOnceReady cancels a script when it has printed a line, and returns the
// rest of its output once every process that shares its stdout has gone.
func cancelOnceReady(t *testing.T, source string) (output string, err error) {
	t.Helper()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = reader.Close() }()
	ctx, cancel := context.WithCancel(t.Context())
	rest := make(chan []byte)
	go func() {
		lines := bufio.NewReader(reader)
		_, _ = lines.ReadString('\n')
		cancel()
		all, _ := io.ReadAll(lines)
		rest <- all
	}()
	err = script(t, CommandConfig{Stdout: writer}, source).Handle(ctx, order())
	_ = writer.Close()
	return string(<-rest), err
}

func TestACancelledCommandThatExitsCleanlyHasNotSucceeded(t *testing.T) {
	t.Parallel()
	output, err := cancelOnceReady(t, `trap 'echo tidied; exit 0' TERM; (echo ready; exec sleep 60) & wait`)
	if !errors.Is(err, context.Canceled) || output != "tidied\n" {
		t.Errorf("output %q, error %v", output, err)
	}
}

func TestAChildThatIgnoresSIGTERMIsKilled(t *testing.T) {
	t.Parallel()
	output, err := cancelOnceReady(t, `(trap '' TERM; echo ready; sleep 60; echo survived) 2>/dev/null & wait`)
	if !errors.Is(err, context.Canceled) || output != "" {
		t.Errorf("output %q, error %v", output, err)
	}
}

func TestAProcessLeftBehindDoesNotHoldUpTheMessage(t *testing.T) {
	t.Parallel()
	output, err := script(t, CommandConfig{}, "sleep 60 & echo $$").Call(t.Context(), order(), Extra{MaxOutput: 20})
	if err != nil {
		t.Fatal(err)
	}
	// That the shell's id names a group also shows that Ctrl-C, which goes to ours, would miss it.
	leader, err := strconv.Atoi(strings.TrimSpace(string(output)))
	if err != nil {
		t.Fatal(err)
	}
	if err := syscall.Kill(-leader, syscall.SIGKILL); err != nil {
		t.Errorf("the command had no process group of its own, or was waited for: %v", err)
	}
}

func TestAProgramThatCannotRunIsRefusedAtStart(t *testing.T) {
	plain := filepath.Join(t.TempDir(), "plain")
	if err := os.WriteFile(plain, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for program, want := range map[string]string{
		"":                      "name a program",
		"no-such-program":       "give the path",
		"./no-such-program":     "no such file",
		"job.sh --token secret": "no shell splits",
		plain:                   "chmod +x",
	} {
		if _, err := NewCommand(CommandConfig{Args: []string{program}}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: error = %v, want one with %q", program, err, want)
		}
	}
}

func TestAProgramThatWillNotStartIsAnOutage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "job.sh")
	if err := os.WriteFile(path, []byte("#!/bin/sh\r\nexit 0\r\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	c, err := NewCommand(CommandConfig{Args: []string{path}})
	if err != nil {
		t.Fatal(err)
	}
	wantVerdict(t, c.Handle(t.Context(), order()), verdict{Class: worker.ClassTransient, Cause: "command-not-started", Unreachable: true})
}

func TestALongStderrKeepsItsErrorItsEndsAndItsLinesToSqsward(t *testing.T) {
	const source = `echo sqsward-cause: no-price; echo starting; yes 'token=0123456789 ok' | head -n 50000
		echo 'java.lang.IllegalStateException: no price'; yes '	at com.example.shop.pricing.Catalogue.price(Catalogue.java:120)' | head -n 1024
		echo '	at Job.main(Job.java:3)'; exit 1`
	rules := Rules{{Pattern: regexp.MustCompile("starting"), Class: worker.ClassDrop}, {Pattern: regexp.MustCompile("IllegalState"), Class: worker.ClassPermanent}}
	err := script(t, CommandConfig{Rules: rules}, "{ "+source+"; } >&2").Handle(t.Context(), order())
	wantVerdict(t, err, verdict{Class: worker.ClassPermanent, Cause: "no-price"})
	detail := failure.Notes(err).Detail
	if words := (failure.Attempt{Detail: detail}).Words(); words != "java.lang.IllegalStateException: no price" {
		t.Errorf("the group is named %q", words)
	}
	if !strings.Contains(detail, "starting\n") || !strings.HasSuffix(detail, "(Job.java:3)") || strings.Count(detail, "789") != strings.Count(detail, "token=0123456789") {
		t.Errorf("kept %s", detail)
	}
}

func TestNoPartOfAnEchoedBodyIsKept(t *testing.T) {
	for _, lines := range []int{500, 50_000} {
		for _, separator := range []string{" ", "\n"} {
			var body strings.Builder
			for i := range lines {
				body.WriteString("private " + strconv.Itoa(i) + separator)
			}
			for _, echo := range []string{"cat", "head -c 3003", "tail -c 3003"} {
				err := script(t, CommandConfig{}, "{ "+echo+"; echo; echo no such customer; } >&2; exit 1").Handle(t.Context(), &worker.Message{Body: []byte(body.String())})
				if detail := failure.Notes(err).Detail; strings.Contains(detail, "private") || !strings.HasSuffix(detail, "no such customer") {
					t.Errorf("%s of %d parts with %q: kept %.200q", echo, lines, separator, detail)
				}
			}
		}
	}
}

func TestCommandSaysThatItIsThrottled(t *testing.T) {
	for delay, want := range map[string]time.Duration{"": 0, "30": 30 * time.Second, " 1.5m\r": 90 * time.Second, "soon": 0, "99d": failure.LongestWait} {
		err := script(t, CommandConfig{}, "echo 'sqsward-throttled:"+delay+"' >&2; echo Traceback >&2; exit 65").Handle(t.Context(), order())
		if note := failure.Notes(err); !note.Refused || note.Class != "transient" || note.RetryAfter != want {
			t.Errorf("%q gives %+v", delay, note)
		}
	}
	if note := failure.Notes(script(t, CommandConfig{}, "exit 75").Handle(t.Context(), order())); note.Refused {
		t.Error("exit code 75 spends no attempt")
	}
}
