package dlq

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sqsward/sqsward/internal/failure"
)

func TestAPhraseIsFoundHoweverJSONEscapedIt(t *testing.T) {
	for text, body := range map[string]string{
		"müller": `{"n":"M\u00FCller"}`, "Ölaf": `{"n":"\u00d6laf"}`, "ÖLAF": `{"n":"ölaf"}`, "a/b": `{"p":"a\/b"}`,
		`"id":7`: `{"Message":"{\"id\":7}"}`, "R&D": `{"d":"R\u0026D"}`, "🙂": `"\ud83d\ude42"`,
	} {
		if p := NewPhrase(text); !p.In(Letter{Message: Message{Body: body}}) || p.In(Letter{Message: Message{Body: "other"}}) {
			t.Errorf("%s is not found in %s alone", text, body)
		}
	}
}

// BenchmarkSnapshot groups and searches 100,000 letters of 1 KiB in memory.
func BenchmarkSnapshot(b *testing.B) {
	letters := make([]Letter, 100_000)
	for i := range letters {
		attempt := failure.Attempt{Cause: "http-500", Detail: fmt.Sprintf(`{"title":"Oops","status":500,"detail":"order %d has no rate"}`, i)}
		if i%2 == 0 {
			attempt = failure.Attempt{Cause: "exit-1", Detail: "Traceback (most recent call last):\n" + strings.Repeat("  File \"h.py\", line 3\n", 20) + fmt.Sprint("KeyError: ", i)}
		}
		body := fmt.Sprintf(`{"id":%d,"Text":%q}`, i, strings.Repeat("Some words ", 91))
		letters[i] = Letter{Cause: attempt.Cause, Message: Message{Body: body}, Record: &failure.Record{Attempts: []failure.Attempt{attempt}}}
	}
	var summary Summary
	absent := NewPhrase("absent")
	for name, each := range map[string]func(Letter){
		"summary":  func(l Letter) { summary.AddTo(l.Cause, l) },
		"by error": func(l Letter) { ByError(l) },
		"contains": func(l Letter) { absent.In(l) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				for _, l := range letters {
					each(l)
				}
			}
		})
	}
}
