package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sqsward/sqsward/internal/daemon"
)

// shell runs commands in this process, against the AWS configuration that it
// was given. With an in-memory emulator it works under synctest.
type shell struct {
	t   *testing.T
	aws aws.Config
	// These apply to each later command. dir is searched for sqsward.yaml.
	dir      string
	env      []string
	stdin    string
	terminal bool // all three streams claim to be one

	extensions []daemon.Extension
}

func newShell(t *testing.T, cfg aws.Config) *shell {
	return &shell{t: t, aws: cfg, dir: t.TempDir(), env: []string{"HOME=" + t.TempDir(), "XDG_STATE_HOME=" + t.TempDir()}}
}

// run runs a command to its end.
func (s *shell) run(args ...string) result { return s.start(args...).wait() }

// ok is run for a command that must succeed.
func (s *shell) ok(args ...string) result {
	s.t.Helper()
	return s.run(args...).wantCode(exitDone)
}

// start runs a command in the background. It is interrupted when the test ends.
func (s *shell) start(args ...string) *job {
	ctx, cancel := context.WithCancel(s.t.Context())
	j := &job{t: s.t, args: args, cancel: cancel, done: make(chan struct{})}
	j.stdout.terminal, j.stderr.terminal = s.terminal, s.terminal
	p := Process{
		Args: args, Stdin: keyboard{strings.NewReader(s.stdin), s.terminal}, Stdout: &j.stdout, Stderr: &j.stderr,
		Env: s.env, ConfigDir: s.dir, AWS: &s.aws, extensions: s.extensions,
	}
	if len(args) > 0 && args[0] == "work" {
		// A test that wants patience passes --patience.
		p.Env = append([]string{"SQSWARD_RETRY_PATIENCE=0s"}, s.env...)
	}
	go func() {
		defer close(j.done)
		j.code = Run(ctx, p)
	}()
	s.t.Cleanup(func() { j.interrupt() })
	return j
}

type job struct {
	t              *testing.T
	args           []string
	cancel         context.CancelFunc
	done           chan struct{}
	code           int
	stdout, stderr capture
}

func (j *job) wait() result {
	<-j.done
	return result{t: j.t, args: j.args, code: j.code, stdout: j.stdout.String(), stderr: j.stderr.String()}
}

// interrupt is Ctrl-C, and waits for the command to end.
func (j *job) interrupt() result {
	j.cancel()
	return j.wait()
}

type result struct {
	t              *testing.T
	args           []string
	code           int
	stdout, stderr string
}

func (r result) wantCode(code int) result {
	r.t.Helper()
	if r.code != code {
		r.t.Fatalf("sqsward %q exited %d, want %d\nstdout:\n%s\nstderr:\n%s", r.args, r.code, code, r.stdout, r.stderr)
	}
	return r
}

func (r result) wantStdout(parts ...string) result {
	r.t.Helper()
	return r.wantIn("stdout", r.stdout, parts)
}

func (r result) wantStderr(parts ...string) result {
	r.t.Helper()
	return r.wantIn("stderr", r.stderr, parts)
}

func (r result) wantIn(stream, text string, parts []string) result {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.t.Errorf("sqsward %q: %s lacks %q:\n%s", r.args, stream, part, text)
		}
	}
	return r
}

// decode reads standard output as one JSON document.
func (r result) decode(v any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), v); err != nil {
		r.t.Fatalf("sqsward %q: stdout is not JSON: %v\n%s", r.args, err, r.stdout)
	}
}

// capture is an output stream that can be read while a command writes to it.
type capture struct {
	terminal bool
	mu       sync.Mutex
	written  bytes.Buffer
}

func (c *capture) IsTerminal() bool { return c.terminal }

func (c *capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.written.Write(p)
}

func (c *capture) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.written.String()
}

type keyboard struct {
	io.Reader
	terminal bool
}

func (k keyboard) IsTerminal() bool { return k.terminal }

// skipIfShort is for a long run of paths that shorter tests take too. The race detector would take minutes over it.
func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it is long")
	}
}
