package dynamodb

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/sqsward/sqsward/worker"
)

// The conformance suite runs on moto, in internal/test/interop. These tests cover
// answers that moto never gives.

// script answers each request with its next answer, and the last one for ever.
type script struct {
	answers  []string
	requests []string
}

func (s *script) Do(req *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	answer := s.answers[min(len(s.requests), len(s.answers)-1)]
	s.requests = append(s.requests, string(body))
	recorder := httptest.NewRecorder()
	_, _ = recorder.WriteString(answer)
	return recorder.Result(), err
}

func (s *script) store() *Store {
	return New(dynamodb.New(dynamodb.Options{
		Region: "us-east-1", BaseEndpoint: aws.String("http://127.0.0.1:9"), Credentials: aws.AnonymousCredentials{}, HTTPClient: s,
	}), "state")
}

func storedItem(key string, version int) string {
	return fmt.Sprintf(`{"pk":{"S":%q},"version":{"N":"%d"},"revision":{"S":"r"},"expires_ms":{"N":"9999999999999"}}`, key, version)
}

const keyBIsLeft = `"UnprocessedKeys":{"state":{"Keys":[{"pk":{"S":"b"}}]}}`

func TestUnprocessedKeysAreReadAgainConsistently(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &script{answers: []string{
			`{"Responses":{"state":[` + storedItem("a", 1) + `]},` + keyBIsLeft + `}`,
			`{"Responses":{"state":[` + storedItem("b", 1) + `]}}`,
		}}
		items, err := s.store().Load(t.Context(), "a", "b")
		if err != nil || len(items) != 2 {
			t.Fatalf("Load = %v, %v; want a and b", items, err)
		}
		if again := s.requests[1]; strings.Contains(again, `"a"`) || !strings.Contains(again, `"ConsistentRead":true`) {
			t.Errorf("second request = %s, want a consistent read of b alone", again)
		}
	})
}

func TestKeysThatStayUnreadAreAnErrorNotAnAbsence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &script{answers: []string{`{` + keyBIsLeft + `}`}}
		if _, err := s.store().Load(t.Context(), "a", "b"); err == nil || !strings.Contains(err.Error(), "read capacity") {
			t.Errorf("error = %v", err)
		}
	})
}

func TestNewerAndForeignItemsAreRefused(t *testing.T) {
	for version, want := range map[int]string{2: "upgrade sqsward", 0: "table of its own"} {
		s := &script{answers: []string{`{"Item":` + storedItem("a", version) + `}`}}
		if _, err := s.store().Load(t.Context(), "a"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("version %d: error = %v, want %q", version, err, want)
		}
	}
}

func TestTimeToLiveIsInSecondsAndNeverLongPast(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	for expires, want := range map[time.Time]int64{now.Add(90500 * time.Millisecond): 1_800_000_091, {}: 1_800_000_001} {
		if got := newRow("a", worker.Item{Expires: expires}, now).number("expires"); got != want {
			t.Errorf("expiry %v gives time to live %d, want %d", expires, got, want)
		}
	}
}
