package jqedit

import (
	"errors"
	"testing"
	"time"

	"github.com/sqsward/sqsward/internal/dlq"
)

func TestAnExpressionThatNeverEndsStopsTheWorkAtTheFirstLetter(t *testing.T) {
	p := compile(t, `until(false; .)`)
	p.timeout = time.Millisecond
	visit, _ := dlq.Selection{Where: p.Match}.Filter(t.Context(), func(dlq.Letter) error { return nil })
	_, editErr := p.Edit(t.Context(), letter("not JSON"))
	_, groupErr := p.Group(t.Context(), letter("{}"))
	for use, err := range map[string]error{"condition": visit(letter("{}")), "edit": editErr, "grouping": groupErr} {
		if !errors.Is(err, dlq.ErrTimeLimit) {
			t.Errorf("%s: %v", use, err)
		}
	}
}
