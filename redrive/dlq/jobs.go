package dlq

import (
	"context"

	"github.com/sqsward/sqsward/internal/ops"
)

// Jobs is what `sqsward jobs --json` prints: the running Jobs, the longest first, and the
// Waits of messages in the workers' hands. It is up to five seconds old.
type Jobs = ops.JobList

// Job is what `sqsward jobs show --json` prints: its State, which Summary says in a
// sentence, its DLQID if it is a dead letter, and its failed Attempts.
type Job = ops.JobStory

// Cancel names either one job or one partition.
type Cancel struct {
	Job       string // a message id or an idempotency key
	Partition string
	Reason    string
	DryRun    bool
}

// Cancelled is what `sqsward jobs cancel --json` prints: how many jobs were Cancelled,
// how many Finished first, and a Summary.
type Cancelled = ops.CancelJobsResult

// Jobs lists the source queue's jobs, or one partition's, as `sqsward jobs` does. It hides no
// message. The error is [ErrIncomplete] if the list is cut short, or no worker uses the store.
func (q *Queue) Jobs(ctx context.Context, partition string) (Jobs, error) {
	list, err := q.ops.Jobs(ctx, ops.JobsRequest{Partition: partition}, q.hooks)
	switch {
	case list.Trouble != "":
		return list, incompletef("%s", list.Trouble)
	case list.Unlisted > 0:
		return list, incompletef("the workers do not list %d of their jobs", list.Unlisted)
	}
	return list, explain(err)
}

// Job finds a job by its idempotency key, or by any message id that it has had. It hides no message.
func (q *Queue) Job(ctx context.Context, idOrKey string) (Job, error) {
	story, err := q.ops.Job(ctx, idOrKey, q.hooks)
	return story, explain(err)
}

// CancelJobs stops jobs as `sqsward jobs cancel` does, and waits for the workers to say so.
// The error is [ErrIncomplete] if the cancel stands but a job may still be running.
func (q *Queue) CancelJobs(ctx context.Context, c Cancel) (Cancelled, error) {
	result, err := q.ops.CancelJobs(ctx, ops.CancelJobsRequest(c), q.hooks)
	if result.Trouble != "" {
		err = incompletef("%s", result.Trouble)
	}
	return result, explain(err)
}
