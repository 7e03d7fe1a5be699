package worker

import (
	"cmp"
	"context"
	"math"

	"github.com/sqsward/sqsward/internal/failure"
)

// ReportRelease names the release of the code that handled the message of ctx,
// in place of [Config.Release]. It is for a handler that passes its work on to
// a program that is deployed apart from the worker.
func ReportRelease(ctx context.Context, release string) {
	release = failure.CleanRelease(release)
	if j, ok := ctx.Value(jobKey{}).(*job); ok && release != "" {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.release = release
	}
}

// ReportCost says what the job of ctx really cost, in the unit of its limit,
// such as tokens. Several reports add up. One that is negative or not a finite
// number is ignored.
func ReportCost(ctx context.Context, cost float64) {
	if j, ok := ctx.Value(jobKey{}).(*job); ok && cost >= 0 && !math.IsInf(cost, 0) {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.cost, j.costed = j.cost+cost, true
	}
}

// releaseOr returns the reported release, or else fallback.
func (j *job) releaseOr(fallback string) string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return cmp.Or(j.release, fallback)
}
