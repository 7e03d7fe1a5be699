package console

import (
	"slices"
	"strings"
	"testing"

	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/store/board"
)

func TestAPauseSaysHowManyWorkersConfirmedIt(t *testing.T) {
	result := ops.PauseResult{Obeyed: 1}
	result.Workers = make([]board.Line, 2)
	got := confirmed("jobs is paused", result, nil)
	if got.Tone != "warn" || !slices.Contains(got.Figures, figure{"Confirmed", 1}) || !strings.Contains(got.Detail, "have not confirmed") {
		t.Errorf("outcome = %+v", got)
	}
}
