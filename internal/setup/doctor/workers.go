package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/text/advice"
	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/worker"
)

// checkWorkers goes by what the workers say on the board, oldest first.
func (e *exam) checkWorkers(ctx context.Context, store worker.Store) {
	lines, err := board.Of(store, e.source).Lines(ctx)
	if err != nil {
		e.unchecked("shutdown", "how long jobs take", err)
	}
	if len(lines) > 0 {
		e.checkGrace(lines)
		e.checkRenewal(lines)
	}
}

// checkRenewal cannot try for itself: doctor has other credentials than the workers, and must send nothing.
// Stopped workers count too, as a stop is when most renewals are tried.
func (e *exam) checkRenewal(lines []board.Line) {
	if slices.ContainsFunc(lines, func(l board.Line) bool { return l.RenewalDenied }) {
		e.add(Finding{
			Check: "renewal", Severity: Warning,
			Summary: "In the last hour a worker was not allowed to send to " + e.source.Name + ", so it could not renew a waiting message.",
			Reason:  "Workers hold it instead, and each deployment during an outage brings it one receive nearer the dead-letter queue.",
			Fix:     "Allow them sqs:SendMessage on the queue, and kms:GenerateDataKey on its key if it has one. This prints the policy: " + e.run(advice.Emit.With("iam")),
		})
	}
}

// checkGrace goes by how long jobs really take. The timeout is only a bound, and by
// default far above the grace. Only the newest worker's grace is the present one.
func (e *exam) checkGrace(lines []board.Line) {
	grace := lines[len(lines)-1].Grace
	longest := slices.MaxFunc(lines, func(a, b board.Line) int { return cmp.Compare(a.LongestJob, b.LongestJob) }).LongestJob
	if grace == 0 || longest <= grace {
		return
	}
	e.add(Finding{
		Check: "shutdown", Severity: Warning,
		Summary: fmt.Sprintf("Jobs take up to %s, but a stopping worker waits only %s.", termtext.Duration(longest.Round(time.Second)), termtext.Duration(grace)),
		Reason:  "Each stop can interrupt such a job, which then runs again from its start.",
		Fix:     "Raise shutdown_timeout and the platform's stop timeout. On ECS, turn on ecs.protection.",
	})
}
