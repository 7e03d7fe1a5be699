package config

import (
	"fmt"
	"strings"

	"github.com/sqsward/sqsward/internal/text/termtext"
)

// fault is one mistake, with its full key and the place where it was written.
type fault struct {
	origin       origin
	key, message string
}

func (f fault) Error() string {
	parts := make([]string, 0, 3)
	if f.origin.rank != rankDefault {
		parts = append(parts, f.origin.String())
	}
	if f.key != "" && f.origin.name != "--"+strings.NewReplacer(".", "-", "_", "-").Replace(f.key) {
		parts = append(parts, termtext.Line(termtext.Truncate(f.key, 2*maxQuotedRunes)))
	}
	return strings.Join(append(parts, f.message), ": ")
}

// repeats reports whether f is other again. An inherited value is read anew for
// each queue, but is one mistake.
func (f fault) repeats(other fault) bool {
	return f.origin == other.origin && f.message == other.message && (f.key == other.key || strings.HasSuffix(f.key, "]."+other.key))
}

func faultf(at origin, key, format string, args ...any) fault {
	return fault{at, key, fmt.Sprintf(format, args...)}
}

// faults is the error of a load: all that is wrong, a line each.
type faults []fault

func (fs faults) Error() string {
	if len(fs) == 1 {
		return fs[0].Error()
	}
	var text strings.Builder
	fmt.Fprintf(&text, "the configuration has %d problems:", len(fs))
	for _, f := range fs {
		text.WriteString("\n  " + f.Error())
	}
	if len(fs) >= maxFaults {
		text.WriteString("\n  the rest was not checked")
	}
	return text.String()
}

func (fs faults) Unwrap() []error {
	each := make([]error, len(fs))
	for i, f := range fs {
		each[i] = f
	}
	return each
}

// refusal is a failed load. It keeps log.format, as far as that could be read,
// so that the command line can report it in the form that a log collector expects.
type refusal struct {
	error
	logFormat string
}

func (r refusal) Unwrap() error     { return r.error }
func (r refusal) LogFormat() string { return r.logFormat }
