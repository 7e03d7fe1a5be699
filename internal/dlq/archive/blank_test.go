package archive

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sqsward/sqsward/internal/dlq"
)

const annsLine, bobsLine = `{"version":1,"body":"ann"}`, `{"version":1,"body":"bob"}`

func fileOf(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "archive.jsonl")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func isAnns(l dlq.Letter) (bool, error) { return strings.Contains(l.Body, "ann"), nil }

func TestBlankingOneLineKeepsTheOthersWhateverTheirEndings(t *testing.T) {
	for _, ending := range []string{"\n", "\r\n", "\r"} {
		path := fileOf(t, annsLine+ending+bobsLine+ending+annsLine)
		for _, want := range []int{2, 0} {
			if n, err := Blank(path, true, isAnns); n != want || err != nil {
				t.Errorf("%q: blanked %d, %v; want %d", ending, n, err, want)
			}
		}
		if text, _ := os.ReadFile(path); strings.TrimSpace(string(text)) != bobsLine {
			t.Errorf("%q: left %q", ending, text)
		}
	}
}

func TestALineThatHoldsAnotherMessageTooIsNotBlanked(t *testing.T) {
	path := fileOf(t, annsLine+bobsLine)
	_, err := Blank(path, true, isAnns)
	if text, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), "several messages") || string(text) != annsLine+bobsLine {
		t.Errorf("left %q, %v", text, err)
	}
}

func TestAUsersOwnFileIsSearchedHoweverItWasSaved(t *testing.T) {
	for name, text := range map[string]string{
		"with a mark": "\ufeff" + annsLine + "\r\n" + bobsLine,
		"UTF-16":      "\xff\xfe" + strings.Join(strings.Split(annsLine+"\n"+bobsLine, ""), "\x00") + "\x00",
		"indented":    "[\n  {\n    \"body\": \"ann\",\n    \"version\": 1\n  },\n  " + bobsLine + "\n]",
		"CSV":         "\ufeffid,cause,source,body\n1,,,ann\n2,,,bob\n",
	} {
		if n, err := Count(fileOf(t, text), isAnns); n != 1 || err != nil {
			t.Errorf("%s: found %d, %v", name, n, err)
		}
	}
}
