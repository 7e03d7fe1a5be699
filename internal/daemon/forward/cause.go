package forward

import (
	"cmp"
	"strings"

	"github.com/sqsward/sqsward/internal/failure"
)

// A handler names the cause of its failure in this header, or on a line of
// stderr that begins with this prefix.
const (
	causeHeader = "X-Sqsward-Cause"
	causePrefix = "sqsward-cause:"
)

// nameCause lets the handler's name stand in for its status or exit code.
func nameCause(note *failure.Note, name string) {
	note.Cause = cmp.Or(failure.Tidy(name), note.Cause)
}

// causeIn is the last cause that stderr names.
func causeIn(stderr string) (name string) {
	for line := range strings.Lines(stderr) {
		if rest, ok := strings.CutPrefix(line, causePrefix); ok {
			name = rest
		}
	}
	return name
}
