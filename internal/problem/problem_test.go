package problem

import (
	"errors"
	"fmt"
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
