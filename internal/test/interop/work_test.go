//go:build interop

package interop

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
)

// countingApp is an HTTP handler that counts its calls by body.
type countingApp struct {
	URL string

	mu     sync.Mutex
	counts map[string]int
}

func newCountingApp(t *testing.T, status func(r *http.Request, body string, call int) int) *countingApp {
	app := &countingApp{counts: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		app.mu.Lock()
		app.counts[string(body)]++
		call := app.counts[string(body)]
		app.mu.Unlock()
		w.WriteHeader(status(r, string(body), call))
	}))
	t.Cleanup(server.Close)
	app.URL = server.URL
	return app
}

func (app *countingApp) calls() map[string]int {
	app.mu.Lock()
	defer app.mu.Unlock()
	return maps.Clone(app.counts)
}

// takeBodies receives all that a queue holds, and sorts the bodies.
func (s *server) takeBodies(t *testing.T, queue queueinfo.Info) (bodies []string) {
	t.Helper()
	for {
		out, err := s.sqs().ReceiveMessage(t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &queue.URL, MaxNumberOfMessages: 10, VisibilityTimeout: 600})
		if err != nil {
			t.Fatal(err)
		}
		if len(out.Messages) == 0 {
			return slices.Sorted(slices.Values(bodies))
		}
		for _, m := range out.Messages {
			bodies = append(bodies, *m.Body)
		}
	}
}

func TestWorkClassesFiveKindsOfAnswer(t *testing.T) {
	t.Parallel()
	s := moto(t)
	source, dlq := s.createQueues(t, 4, 30)
	s.send(t, source.URL, "fine", "400", "500", "slow", "flaky")
	app := newCountingApp(t, func(r *http.Request, body string, call int) int {
		switch {
		case body == "400":
			return http.StatusBadRequest
		case body == "500":
			return http.StatusInternalServerError
		case body == "flaky" && call <= 3:
			return http.StatusBadGateway
		case body == "slow":
			<-r.Context().Done()
		}
		return http.StatusOK
	})
	s.shell(t).run(0, "work", "--queue", source.Name, "--http", app.URL, "--timeout", "1s", "--until-empty")

	if got, want := app.calls(), (map[string]int{"fine": 1, "400": 1, "500": 4, "slow": 4, "flaky": 4}); !maps.Equal(got, want) {
		t.Errorf("calls = %v, want %v", got, want)
	}
	if got := s.takeBodies(t, dlq); !slices.Equal(got, []string{"400", "500", "slow"}) {
		t.Errorf("dead letters = %q", got)
	}
}

func TestWorkHidesAMessageForAsLongAsItsHandlerRuns(t *testing.T) {
	t.Parallel()
	s := moto(t)
	source, _ := s.createQueues(t, 4, 3)
	s.send(t, source.URL, "long")
	app := newCountingApp(t, func(*http.Request, string, int) int {
		time.Sleep(10 * time.Second)
		return http.StatusOK
	})
	work := s.shell(t).start("work", "--queue", source.Name, "--http", app.URL, "--until-empty")
	eventually(t, "the handler to start", func() bool { return len(app.calls()) > 0 })
	eventually(t, "the worker to finish", func() bool {
		if got := s.takeBodies(t, source); len(got) > 0 {
			t.Fatalf("another consumer received %q", got)
		}
		return !work.running()
	})
	work.wantExit(t, 0)
	if got := app.calls()["long"]; got != 1 {
		t.Errorf("run %d times", got)
	}
}

func TestCtrlCLetsARunningCommandFinish(t *testing.T) { testDrainOn(t, syscall.SIGINT) }

func TestClosedTerminalLetsARunningCommandFinish(t *testing.T) {
	if signal.Ignored(syscall.SIGHUP) {
		t.Skip("under nohup the worker ignores the signal too")
	}
	testDrainOn(t, syscall.SIGHUP)
}

func testDrainOn(t *testing.T, sent syscall.Signal) {
	t.Parallel()
	s := moto(t)
	source, _ := s.createQueues(t, 4, 30)
	s.send(t, source.URL, "one")
	sh := s.shell(t)
	cmd := exec.Command(must(t, buildSqsward), "work", "--queue", source.Name, "--poll-wait", "1s", "--",
		"sh", "-c", `echo began; until [ -e go-on ]; do sleep 0.1; done; cat; echo " finished"`)
	// A shell gives each job a process group, and a terminal signals all of it.
	cmd.Dir, cmd.Env, cmd.SysProcAttr = sh.Dir, sh.Env, &syscall.SysProcAttr{Setpgid: true}
	work := must(t, func() (*process, error) { return startProcess(cmd) })
	t.Cleanup(work.kill)
	eventually(t, "the command to begin", func() bool { return work.Stdout.String() != "" })
	if err := syscall.Kill(-work.cmd.Process.Pid, sent); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the drain", func() bool { return strings.Contains(work.Stderr.String(), "stopping") })
	if err := os.WriteFile(filepath.Join(sh.Dir, "go-on"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	work.wantExit(t, 0)
	if got, left := work.Stdout.String(), s.queue(t, source.Name).Depth; got != "began\none finished\n" || left != (queueinfo.Depth{}) {
		t.Errorf("output %q, and %+v left", got, left)
	}
}

func TestACommandCanCallSqsward(t *testing.T) {
	t.Parallel()
	s := moto(t)
	source, _ := s.createQueues(t, 4, 30)
	s.send(t, source.URL, "one")
	next, _ := s.createQueues(t, 4, 30)
	work := s.shell(t).run(0, "work", "--queue", source.Name, "--until-empty", "--poll-wait", "1s", "--",
		must(t, buildSqsward), "send", "--queue", next.Name)
	if got := s.takeBodies(t, next); !slices.Equal(got, []string{"one"}) {
		t.Errorf("the next queue has %q", got)
	}
	if got := work.Stderr.String(); strings.Contains(got, "warning") {
		t.Errorf("it warned:\n%s", got)
	}
}

func TestWorkSaysWhatTheEnvironmentLacks(t *testing.T) {
	t.Parallel()
	s := moto(t)
	for lacking, want := range map[string]string{"AWS_REGION=": "pass --region", "_ACCESS_KEY": "no AWS credentials"} {
		sh := s.shell(t)
		// A general endpoint on loopback would excuse both, so only SQS's is set.
		sh.Env = slices.DeleteFunc(sh.Env, func(v string) bool { return strings.Contains(v, lacking) || strings.HasPrefix(v, "AWS_ENDPOINT_URL=") })
		sh.Env = append(sh.Env, "AWS_ENDPOINT_URL_SQS="+s.URL)
		if got := sh.run(2, "work", "--queue", "jobs", "--", "cat").output(); !strings.Contains(got, want) || strings.Count(got, "\n") != 1 {
			t.Errorf("without %s: %q", lacking, got)
		}
	}
}
