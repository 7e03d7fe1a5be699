package cli

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/sqsward/sqsward/internal/ops"
)

func TestTryRunsOneDeadLetterAsAWorkerWouldAndChangesNothing(t *testing.T) {
	inTriageScene(t, "jobs", func(t *testing.T, s *triageScene) {
		const settings = "body: {unwrap: [sns]}\nidempotency: {key: .id}\nhandler: {http: {url: 'http://127.0.0.1:9/'}}\n" +
			"classify: {rules: [{exit_code: 4, class: permanent, cause: bad-row}]}\n"
		if err := os.WriteFile(s.path("sqsward.yaml"), []byte(settings), 0o600); err != nil {
			t.Fatal(err)
		}
		id := s.fail("exit-1", notification(`{"id":7}`))[0]
		s.fail("exit-2", `{"other":1}`)
		const echo = `cat; echo " $SQS_MESSAGE_ID $SQS_MESSAGE_QUEUE $SQS_MESSAGE_RECEIVE_COUNT/$SQS_MESSAGE_MAX_RECEIVES $SQS_MESSAGE_ATTR_TENANT $SQS_MESSAGE_IDEMPOTENCY_KEY"`
		for range 2 { // the key is not remembered
			s.ok("dlq", "try", id, "--", "sh", "-c", echo).wantStdout(`{"id":7} `+id+" jobs 1/2 acme 7\n", "succeeded")
		}
		s.ok("dlq", "try", "--cause", "exit-1", "--payload", "--edit", ".id=8", "--", "cat").wantStdout(`{"id":8}`)

		var tried ops.Tried
		s.run("dlq", "try", id, "--json", "--", "sh", "-c", "echo noise; echo no row >&2; exit 4").wantCode(exitTrouble).decode(&tried)
		if tried.Class != "permanent" || tried.Cause != "bad-row" || tried.Detail != "no row" || tried.PreviousCause != "exit-1" {
			t.Errorf("%+v", tried)
		}
		s.run("dlq", "try", "--cause", "exit-2", "--", "cat").wantCode(exitTrouble).wantStdout("the handler was not called", "no-idempotency-key")
		s.run("dlq", "try", id).wantCode(exitUsage).wantStderr("--http URL or -- COMMAND")
		s.run("dlq", "try", "absent", "--", "cat").wantCode(exitFailed).wantStderr("no such dead letter")
		s.run("dlq", "try", "--cause", "absent", "--", "cat").wantCode(exitFailed).wantStderr("none is selected")
		s.wantGroups(map[string]int{"exit-1": 1, "exit-2": 1})
		s.wantBodies(s.jobs)
	})
}

func TestTryShowsTheAnswerOfAnEndpoint(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "no rate for "+r.Header.Get("X-Aws-Sqsd-Queue")+r.Header.Get("X-Mine"), http.StatusInternalServerError)
	}))
	server.Config.SetKeepAlivesEnabled(false) // an open connection would stall virtual time
	server.Start()
	defer server.Close()
	inTriageScene(t, "jobs", func(_ *testing.T, s *triageScene) {
		s.fail("timeout", "an order")
		s.run("dlq", "try", "--http", server.URL, "--header", "X-Mine: !").wantCode(exitTrouble).wantStdout("http-500", "transient", "| no rate for jobs!")
	})
}

func TestTrySaysWhenTheHandlerGetsARecordAndNotItsEvent(t *testing.T) {
	inTriageScene(t, "jobs", func(t *testing.T, s *triageScene) {
		s.jobs.DLQ.SendMessages(lambdaRecord(`"requestPayload":{"n":1}`))
		s.ok("dlq", "try", "--", "cat").wantStdout("requestContext").wantStderr("the whole record", "--payload")
		if got := s.ok("dlq", "try", "--payload", "--", "cat"); !strings.HasPrefix(got.stdout, `{"n":1}`) || got.stderr != "" {
			t.Errorf("got %s and %s", got.stdout, got.stderr)
		}
	})
}
