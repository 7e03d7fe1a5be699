package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/worker"
)

// checkGrace goes by how long jobs really take, which the workers say on the
// board. The timeout is only a bound, and by default far above the grace.
func (e *exam) checkGrace(ctx context.Context, store worker.Store) {
	lines, err := board.On(store, e.source.KeyPrefix()).Lines(ctx)
	if err != nil {
		e.unchecked("shutdown", "how long jobs take", err)
	}
	// Lines are oldest first, and only the newest worker's grace is the present one.
	if len(lines) == 0 {
		return
	}
	grace := lines[len(lines)-1].Grace
	longest := slices.MaxFunc(lines, func(a, b board.Line) int { return cmp.Compare(a.LongestJob, b.LongestJob) }).LongestJob
	if grace == 0 || longest <= grace {
		return
	}
	e.add(Finding{
		Check: "shutdown", Severity: Warning,
		Summary: fmt.Sprintf("Jobs take up to %s, but a stopping worker waits only %s.", termtext.Duration(longest.Round(time.Second)), termtext.Duration(grace)),
		Reason:  "Each stop can interrupt such a job and use up one of its attempts, so a few deployments in a row can dead-letter it.",
		Fix:     "Raise shutdown_timeout and the platform's stop timeout. On ECS, turn on ecs.protection.",
	})
}
