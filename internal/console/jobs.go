package console

import (
	"strings"

	"github.com/sqsward/sqsward/internal/ops"
)

const jobsShown = 200

// jobsPage has a list, or the story of the job that was searched for.
type jobsPage struct {
	Name  string
	List  ops.JobList
	Story ops.JobStory
	Err   error
}

func (c *Console) jobs(r *request, q *queueView) error {
	o, p := c.ops.On(q.Ref), jobsPage{Name: strings.TrimSpace(r.FormValue("job"))}
	if p.Name != "" {
		p.Story, p.Err = o.Job(r.Context(), p.Name, r.hooks())
	} else {
		p.List, p.Err = o.Jobs(r.Context(), ops.JobsRequest{Limit: jobsShown}, r.hooks())
	}
	return r.render("jobs", "Jobs of "+q.Name, p)
}

// CanCancel reports whether the job may yet run. One that no worker has seen may be in the queue.
func (p jobsPage) CanCancel() bool {
	return p.Story.Cancel == nil && p.Story.State != ops.JobDone && p.Story.State != ops.JobDead && p.Story.State != ops.JobDiscarded
}

func (c *Console) previewCancel(r *request, q *queueView) error {
	asked := ops.CancelJobsRequest{Job: r.PostFormValue("job"), Partition: r.PostFormValue("partition")}
	return r.propose(preview{queue: q, Back: r.next().String()}, ops.Intent{Action: ops.ActCancel, Cancel: asked}, nil)
}
