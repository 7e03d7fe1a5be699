package forward

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sqsward/sqsward/worker"
)

func answered(status int, header http.Header, answer, body string) error {
	return unsuccessful("app", &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(answer))}, []byte(body))
}

func TestAnEndpointNamesItsCauseAndARuleOverridesIt(t *testing.T) {
	err := answered(http.StatusNotFound, http.Header{causeHeader: {" no-stock "}}, "", "")
	wantVerdict(t, err, verdict{Class: worker.ClassPermanent, Cause: "no-stock"})
	wantVerdict(t, Rules{{Statuses: []Range{{404, 404}}, Cause: "mine"}}.Apply(err), verdict{Class: worker.ClassPermanent, Cause: "mine"})
}
