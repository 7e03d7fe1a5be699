package problem

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestRewordReachesEveryHintOnce(t *testing.T) {
	plain, hinted := errors.New("down"), Hintf(Overwrite, "it exists")
	err := Reword(errors.Join(fmt.Errorf("a: %w", hinted), plain, Invalid(fmt.Errorf("b: %w (twice)", hinted))),
		func(e *Error) string { return e.Error() + "; replace it" })
	if want := "a: it exists; replace it\ndown\nb: it exists; replace it (twice)"; err.Error() != want {
		t.Errorf("got %q, want %q", err, want)
	}
	if KindOf(err) != Refused || !errors.Is(err, plain) || KindOf(plain) != Failed {
		t.Errorf("the kind or a cause was lost: %#v", err)
	}
}

// A Go program and a web page have no flags.
func TestOnlyTheCommandLinesWordsNameAFlag(t *testing.T) {
	source, err := os.ReadFile("hints.go")
	if err != nil {
		t.Fatal(err)
	}
	texts := regexp.MustCompile("(?:Keys|Page): +(\"[^\"]*\"|`[^`]*`)").FindAllString(string(source), -1)
	if len(texts) < 30 {
		t.Fatalf("found only %q", texts)
	}
	for _, text := range texts {
		if strings.Contains(text, "--") {
			t.Errorf("%s names a flag", text)
		}
	}
}
