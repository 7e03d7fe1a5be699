package htmlreport

import (
	"testing"

	"github.com/sqsward/sqsward/internal/store/history"
)

func TestRedriveThatWasKilledAndTakenOverIsCountedOnce(t *testing.T) {
	var totals Totals
	totals.add(history.Entry{Kind: history.Redrive, Outcome: history.Unfinished, Done: 42})
	totals.add(history.Entry{Kind: history.Redrive, Outcome: "healthy", Done: 200})
	totals.add(history.Entry{Kind: history.Replay, Outcome: history.Unfinished, Done: 7})
	if totals.SentBack != 207 {
		t.Errorf("%d were sent back, want 207", totals.SentBack)
	}
}
