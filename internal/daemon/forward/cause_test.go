package forward

import (
	"net/http"
	"testing"

	"github.com/sqsward/sqsward/internal/failure"
)

func TestAnEndpointNamesItsCauseAndARuleOverridesIt(t *testing.T) {
	err := refusal("app", &http.Response{StatusCode: http.StatusUnprocessableEntity, Header: http.Header{causeHeader: {" no-stock "}}, Body: http.NoBody})
	if note := failure.Notes(err); note.Cause != "no-stock" || note.Class != "permanent" {
		t.Errorf("cause %q, class %q", note.Cause, note.Class)
	}
	if cause := failure.Notes(Rules{{Statuses: []Range{{422, 422}}, Cause: "mine"}}.Apply(err)).Cause; cause != "mine" {
		t.Errorf("under a rule, cause %q", cause)
	}
}
