package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/worker"
)

// JobsRequest asks what one queue's workers are doing.
type JobsRequest struct {
	Partition string // empty for all
	Limit     int    // zero for all that the workers list
}

// JobList is what the workers last said, which is up to five seconds old. It holds no body.
type JobList struct {
	Time    time.Time    `json:"time"`
	Queue   string       `json:"queue"`
	Workers int          `json:"workers"`
	Jobs    []RunningJob `json:"jobs"` // the longest first
	// Omitted jobs are past the limit. Unlisted ones, of any partition, are past what their workers list.
	Omitted  int `json:"omitted"`
	Unlisted int `json:"unlisted"`
	// Waits are the messages in the workers' hands, and Queued those that no worker has.
	Waits   []board.Wait  `json:"waits"`
	Queued  int           `json:"queued"`
	Cancels board.Cancels `json:"cancels"` // that have yet to meet a message
	// Trouble says why the list may not be all that is running.
	Trouble string `json:"trouble,omitempty"`
}

// RunningJob is a job with its worker.
type RunningJob struct {
	board.Job
	Worker  string  `json:"worker"`
	Host    string  `json:"host"`
	Seconds float64 `json:"seconds"` // so far

	reported time.Time
}

// Age is how long it has run.
func (j RunningJob) Age() time.Duration { return time.Duration(j.Seconds * float64(time.Second)) }

// workplace is one queue with its board, as they were read.
type workplace struct {
	*board.Board
	via    *target.Queue
	source queueinfo.Info
	store  worker.Store
	fleet  Fleet
}

func (o *Ops) readWorkplace(ctx context.Context, h Hooks) (w workplace, err error) {
	if w.via, w.source, err = o.consumed(ctx, "what is known of jobs"); err != nil {
		return w, err
	}
	if w.store = o.records.forReading(ctx, Hooks{}); w.store == nil {
		return w, problem.Invalidf("the store %s does not exist; set store.url to the one that the workers use", o.records.site.Location)
	}
	w.Board = board.Of(w.store, w.source)
	if w.fleet, err = w.Fleet(ctx); err != nil && len(w.fleet.Workers) == 0 {
		return w, fmt.Errorf("read the workers' status from the store: %w", err)
	} else if err != nil {
		h.warnf("not every worker's status could be read: %v", o.explain(err))
	}
	return w, nil
}

func (w workplace) running(keep func(board.Job) bool) []RunningJob {
	jobs := []RunningJob{}
	for _, line := range w.fleet.Workers {
		for _, job := range line.Jobs {
			if keep(job) {
				jobs = append(jobs, RunningJob{job, line.ID, line.Host, max(0, w.fleet.Time.Sub(job.Started).Round(time.Second).Seconds()), line.At})
			}
		}
	}
	slices.SortFunc(jobs, func(a, b RunningJob) int { return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.ID, b.ID)) })
	return jobs
}

// Jobs receives no message, and makes a few calls however many jobs there are.
func (o *Ops) Jobs(ctx context.Context, r JobsRequest, h Hooks) (JobList, error) {
	if r.Limit < 0 {
		return JobList{}, problem.Hintf(problem.FixField, "limit must be a number of jobs, or 0 for all")
	}
	w, err := o.readWorkplace(ctx, h)
	if err != nil {
		return JobList{}, err
	}
	cancels, err := w.Cancels(ctx)
	if err != nil {
		return JobList{}, fmt.Errorf("read the cancels from the store: %w", err)
	}
	chosen := func(partition string) bool { return r.Partition == "" || partition == r.Partition }
	list := JobList{
		Time: w.fleet.Time.Truncate(time.Second), Queue: w.source.Name, Workers: len(w.fleet.Workers), Queued: w.source.Depth.Visible + w.source.Depth.Delayed,
		Jobs:    w.running(func(job board.Job) bool { return chosen(job.Partition) }),
		Waits:   slices.DeleteFunc(append([]board.Wait{}, w.fleet.Waits...), func(wait board.Wait) bool { return !chosen(wait.Partition) }),
		Cancels: slices.DeleteFunc(append(board.Cancels{}, cancels...), func(c board.Cancel) bool { return c.Met }),
	}
	if r.Limit > 0 && len(list.Jobs) > r.Limit {
		list.Jobs, list.Omitted = list.Jobs[:r.Limit], len(list.Jobs)-r.Limit
	}
	for _, line := range w.fleet.Workers {
		list.Unlisted += max(0, line.Running-len(line.Jobs))
	}
	if list.Workers == 0 {
		list.Trouble = o.noWorkerHeard(list.Queue, "is not shown")
	}
	return list, nil
}
