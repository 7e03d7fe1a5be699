package cli

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
)

// brokenProxy passes on some calls, and then answers each at once with 200 and a fixed body.
type brokenProxy struct {
	next   aws.HTTPClient
	passes int64
	body   string
	calls  atomic.Int64
}

// spinning is more calls than any command below has a reason to make.
const spinning = 1500

func (p *brokenProxy) Do(r *http.Request) (*http.Response, error) {
	switch calls := p.calls.Add(1); {
	case calls <= p.passes:
		return p.next.Do(r)
	case calls > spinning:
		time.Sleep(time.Second) // lets virtual time pass, so that the test ends
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(p.body)), ContentLength: int64(len(p.body)), Request: r}, nil
}

var hollowBodies = []string{"", "{}", "<html><body>Sign in</body></html>"}

var commandsThatCallAWS = []string{
	"status", "doctor", "send hello", "setup --visibility 1m", "setup --queue new --store dynamodb://store --kms-key 1234",
	"alarms apply --topic other --subscribe a@example.com", "alarms status", "alarms test", "alarms delete",
	"status --all", "dlq try --http HANDLER", "dlq summary", "dlq list", "dlq show 1", "dlq report --file DIR/report.html", "dlq export --file DIR/export.jsonl",
	"dlq replay --yes", "dlq discard --yes --file DIR/discarded.jsonl", "dlq import --yes",
	"redrive start --yes --canary 1 --settle 1s", "redrive status", "redrive cancel", "dlq replay --yes --canary 1 --settle 1s",
	"work --http HANDLER",
}

// behindProxy runs a command for at most two minutes, on a queue with three dead letters.
func behindProxy(t *testing.T, command string, proxy *brokenProxy, check func(*testing.T, *emulatortest.Env, result)) {
	if strings.Contains(command, "HANDLER") {
		command = strings.ReplaceAll(command, "HANDLER", newEndpoint(t).URL)
	}
	inEmptyAccount(t, "queue: jobs\nalarms: {subscribe: ['+15550100']}", func(t *testing.T, env *emulatortest.Env, sh *shell) {
		sh.ok("setup")
		if _, err := env.DeadLetter("jobs", emulatortest.Numbered(3)...); err != nil {
			t.Fatal(err)
		}
		proxy.next, sh.aws.HTTPClient = sh.aws.HTTPClient, proxy
		sh.stdin = `{"version":1,"body":"imported"}`
		job := sh.start(strings.Fields(strings.ReplaceAll(command, "DIR", sh.dir))...)
		select {
		case <-job.done:
		case <-time.After(2 * time.Minute):
		}
		r := job.interrupt()
		if proxy.calls.Load() > spinning {
			t.Errorf("%s spins on %q after %d calls", command, proxy.body, proxy.passes)
		}
		check(t, env, r)
	})
}

func TestEndpointThatAnswersNothingGetsOneClearLine(t *testing.T) {
	skipIfShort(t)
	for _, body := range hollowBodies {
		for _, command := range commandsThatCallAWS {
			if command == "status --all" && body == "{}" {
				continue // that is how SQS lists no queues
			}
			behindProxy(t, command, &brokenProxy{body: body}, func(t *testing.T, _ *emulatortest.Env, r result) {
				if r.code != exitFailed || strings.Count(r.stderr, "\n") > 1 || !strings.Contains(r.stdout+r.stderr, "--endpoint-url") {
					t.Errorf("%s, answered %q, exited %d:\n%s%s", command, body, r.code, r.stdout, r.stderr)
				}
			})
		}
	}
}

func TestEndpointThatStopsAnsweringMidwayLosesNothing(t *testing.T) {
	t.Parallel()
	skipIfShort(t)
	for _, command := range commandsThatCallAWS {
		for passes, reached := int64(1), true; reached && passes < 13; passes++ {
			proxy := &brokenProxy{passes: passes, body: "{}"}
			behindProxy(t, command, proxy, func(t *testing.T, env *emulatortest.Env, _ result) {
				left := env.Stats("jobs").Total() + env.Stats("jobs-dlq").Total()
				if left < 3 && !strings.HasPrefix(command, "dlq discard") {
					t.Errorf("%s, after %d calls: %d of 3 messages are left", command, passes, left)
				}
			})
			reached = proxy.calls.Load() > passes
		}
	}
}
