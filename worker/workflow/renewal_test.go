package workflow_test

import (
	"testing"
	"time"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/renewal"
	"github.com/sqsward/sqsward/worker"
)

func TestAClaimedFirstIDLeadsOnlyToTheWorkflowsOfTheSameContent(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		const forgedBody = `{"note":"forged"}`
		r.config.Idempotency.Key = func(m *worker.Message) (string, error) { return string(m.Body), nil }
		r.fail("b", errUnauthorized)
		victim := r.Send(body)[0]
		r.settle()
		r.fail("c", errUnauthorized)
		past := renewal.Past{FirstID: victim, FirstSent: time.Now(), At: time.Now()}
		forger := r.SendMessages(emulator.Message{Body: forgedBody, Attributes: map[string]emulator.Attribute{renewal.Attribute: {Type: "String", Value: past.Encode()}}})[0]
		r.settle()
		r.wantCalls("a b a b c")

		// The letters have no records, so only the indexes lead to their workflows.
		for name, c := range map[string]struct {
			letter dlq.Letter
			failed string
		}{
			"the victim":         {dlq.Letter{ID: victim, Message: dlq.Message{Body: body}}, "b"},
			"the victim renewed": {dlq.Letter{ID: "copy", FirstID: victim, Message: dlq.Message{Body: body}}, "b"},
			"the forger":         {dlq.Letter{ID: forger, FirstID: victim, Message: dlq.Message{Body: forgedBody}}, "c"},
			"an idle forger":     {dlq.Letter{ID: "idle", FirstID: victim, Message: dlq.Message{Body: "{}"}}, ""},
		} {
			saved, err := (&dlq.Workflows{Store: r.store}).Load(t.Context(), c.letter)
			want(t, "error", err, nil)
			failed := ""
			if saved != nil {
				failed = saved.Errors[0].Step
			}
			want(t, "the step that failed for "+name, failed, c.failed)
		}
	})
}
