package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCheckFailsUntilThePagesAreWrittenAndOnceOneIsEdited(t *testing.T) {
	dir := t.TempDir()
	if update(dir, true) == nil {
		t.Error("missing pages passed the check")
	}
	for _, check := range []bool{false, true} {
		if err := update(dir, check); err != nil {
			t.Fatal(err)
		}
	}
	keys := filepath.Join(dir, "keys.md")
	page, err := os.ReadFile(keys)
	if want := "| `log.level` | `SQSWARD_LOG_LEVEL` | string | `info` |"; err != nil || !strings.Contains(string(page), want) {
		t.Errorf("keys.md lacks %q (%v)", want, err)
	}
	if err := os.WriteFile(keys, append(page, "edited"...), 0o600); err != nil {
		t.Fatal(err)
	}
	if update(dir, true) == nil {
		t.Error("an edited page passed the check")
	}
}
