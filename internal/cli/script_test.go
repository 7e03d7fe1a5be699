package cli

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(800) // the heap is small, so by default a sixth of the time goes on collecting it
	testscript.Main(m, map[string]func(){"sqsward": func() { os.Exit(Main()) }})
}

// TestScripts runs testdata/script/*.txtar, each with the real program and an
// emulator of its own at $AWS_ENDPOINT_URL. Besides testscript's commands there are:
//
//	exits CODE PROGRAM ARG...   run a program that must exit with CODE
//	queue NAME [MAX-RECEIVES]   make a queue, and with a count also NAME-dlq
//	deadletter QUEUE BODY...    put messages in the DLQ of QUEUE
//	bodies QUEUE                print the bodies in a queue, a line each
//	await FILE PATTERN          wait until a file matches
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", "script"),
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			emu := emulatortest.Start(scriptT{env.T().(testing.TB), env}, emulator.Options{AlarmPeriod: 200 * time.Millisecond})
			env.Values[emulatorKey{}] = emu
			env.Vars = append(env.Vars,
				"HOME="+env.WorkDir, "XDG_STATE_HOME="+filepath.Join(env.WorkDir, "state"), "TZ=UTC",
				"AWS_ENDPOINT_URL="+emu.Listen(), "AWS_REGION="+emulator.Region,
				"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_EC2_METADATA_DISABLED=true")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": scriptExits, "queue": scriptQueue, "deadletter": scriptDeadLetter, "bodies": scriptBodies, "await": scriptAwait,
		},
	})
}

type emulatorKey struct{}

// scriptT ends the emulator with its script.
type scriptT struct {
	testing.TB
	env *testscript.Env
}

func (t scriptT) Cleanup(f func()) { t.env.Defer(f) }

func scriptEmulator(ts *testscript.TestScript) *emulatortest.Env {
	return ts.Value(emulatorKey{}).(*emulatortest.Env)
}

func scriptExits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		code = exit.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func scriptQueue(ts *testscript.TestScript, _ bool, args []string) {
	var options emulatortest.QueueOptions
	if len(args) > 1 {
		var err error
		options.MaxReceives, err = strconv.Atoi(args[1])
		ts.Check(err)
	}
	scriptEmulator(ts).Queue(args[0], options)
}

func scriptDeadLetter(ts *testscript.TestScript, _ bool, args []string) {
	_, err := scriptEmulator(ts).DeadLetter(args[0], emulatortest.Bodies(args[1:]...)...)
	ts.Check(err)
}

func scriptBodies(ts *testscript.TestScript, _ bool, args []string) {
	stdout := ts.Stdout()
	for _, m := range scriptEmulator(ts).Messages(args[0]) {
		_, err := stdout.Write([]byte(m.Body + "\n"))
		ts.Check(err)
	}
}

func scriptAwait(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[1])
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if text, err := os.ReadFile(ts.MkAbs(args[0])); err == nil && pattern.Match(text) {
			return
		}
	}
	ts.Fatalf("%s never matched %s", args[0], pattern)
}
