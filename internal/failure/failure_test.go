package failure

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/sqsward/sqsward/internal/test/property"
)

func TestOneFaultFoldsToOneCause(t *testing.T) {
	for text, want := range map[string]string{
		"order 1234 not found":                              "order # not found",
		"user 3f2b8c1e-aaaa-4bbb-cccc-ddddeeeeffff is gone": "user # is gone",
		"dial tcp 10.0.3.7:5432: no route":                  "dial tcp #: no route",
		`can't parse "Ada" as 'date'`:                       `can't parse "*" as '*'`,
		"mail to ada@example.com bounced\nsecond line":      "mail to * bounced",
		"charge ch_3Nq8 failed at 2026-12-25T03:00:00Z":     "charge # failed at #",
		"\x1b\t ": "error",
		"429":     "error 429",
		"1234":    "error",
	} {
		if got := Fold(text); got != want {
			t.Errorf("Fold(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestCapKeepsTextValidAndWithinItsLimit(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		text, limit := string(rapid.SliceOf(rapid.Byte()).Draw(t, "text")), rapid.IntRange(4, 40).Draw(t, "limit")
		if got := Cap(text, limit); len(got) > limit || !utf8.ValidString(got) {
			t.Fatalf("Cap = %q", got)
		}
	})
}

func TestSecretsAreRedacted(t *testing.T) {
	long := strings.Repeat("private ", 100)
	for text, want := range map[string]string{
		"Authorization: Bearer abc.def-12345": "Authorization: Bearer [redacted]",
		`{"api_key": "k1", "n": 1}`:           `{"api_key": "[redacted]", "n": 1}`,
		"host=db password=hunter2 user=app":   "host=db password=[redacted] user=app",
		"postgres://app:hunter2@db/orders":    "postgres://[redacted]@db/orders",
		"basic validation failed":             "basic validation failed",
		"cannot accept " + long[:300]:         "cannot accept [body]",
	} {
		if got := (Redactor{}).Clean(text, []byte(long)); got != want {
			t.Errorf("Clean(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestOutermostNoteWins(t *testing.T) {
	inner := &Note{Err: errors.New("401"), Class: "permanent", Deployment: true, Cause: "http-401"}
	got := Notes(&Note{Err: fmt.Errorf("charge: %w", inner), Class: "transient", Step: "charge"})
	if got.Class != "transient" || got.Deployment || got.Cause != "http-401" || got.Step != "charge" {
		t.Errorf("Notes = %+v", got)
	}
}

func TestRecordKeepsTheFirstAttemptAndTheLatest(t *testing.T) {
	var record Record
	for i := range 50 {
		record.Add(Attempt{ReceiveCount: i + 1, LogRef: fmt.Sprint(i)})
	}
	record.Add(Attempt{ReceiveCount: 50, LogRef: "49", Phase: PhaseFinal})
	if len(record.Attempts) != maxAttempts || record.Omitted != 30 || record.Attempts[0].ReceiveCount != 1 || record.Last().Phase != PhaseFinal {
		t.Errorf("record = %+v", record)
	}
}

func TestUnreadableRecordSaysWhy(t *testing.T) {
	for stored, want := range map[string]string{`{"version":2,"attempts":7}`: "upgrade", `{`: "damaged", `{"version":1}`: "no attempts"} {
		if _, err := Decode([]byte(stored)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Decode(%s) error = %v", stored, err)
		}
	}
}

func TestBodyIsHiddenEvenWhenQuoted(t *testing.T) {
	body := "{\"card\": \"4111\",\n\"name\": \"A & B\u00a0\"}"
	asJSON, err := json.Marshal(body)
	if err != nil {
		t.Fatal(err)
	}
	for _, quoted := range []string{fmt.Sprintf("%q", body), string(asJSON)} {
		if got := (Redactor{}).Clean("bad "+quoted, []byte(body)); got != `bad "[body]"` {
			t.Errorf("Clean(%s) = %s", quoted, got)
		}
	}
}
