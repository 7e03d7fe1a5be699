package compat

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the pinned lists in testdata")

// wantPinned compares what is promised now with the lines of a file.
func wantPinned(t *testing.T, file string, current []string) {
	t.Helper()
	if *update {
		check(t, os.WriteFile(file, []byte(strings.Join(current, "\n")+"\n"), 0o644))
	}
	text, err := os.ReadFile(file)
	check(t, err)
	pinned := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	if broken := missingFrom(current, pinned); len(broken) > 0 {
		t.Errorf("INCOMPATIBLE: programs may rely on these, which are gone or changed:\n%s", strings.Join(broken, "\n"))
	}
	if added := missingFrom(pinned, current); len(added) > 0 {
		t.Errorf("these are new; if they are to be kept for ever, run scripts/pin:\n%s", strings.Join(added, "\n"))
	}
}

func missingFrom(lines, wanted []string) []string {
	return slices.DeleteFunc(slices.Clone(wanted), func(line string) bool { return slices.Contains(lines, line) })
}
