package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

func newJobsCommand(a *app) *cobra.Command {
	var r ops.JobsRequest
	cmd := &cobra.Command{
		Use:   "jobs",
		Short: "List the running jobs, find one, or cancel it",
		Long: `List the jobs that a queue's workers are running, the longest first, and count
the messages that wait.

It reads the workers' store. It receives no message and shows no body.`,
		Example: `  sqsward jobs --queue jobs
  sqsward jobs --queue jobs --partition acme`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return problem.Invalidf("unknown command %q; to look for a job, use sqsward jobs show", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			list, err := a.ops.Jobs(cmd.Context(), r, a.hooks())
			if err != nil {
				return err
			}
			if list.Trouble != "" {
				a.warnf("%s", list.Trouble)
			}
			return a.print(list, func() { a.printJobs(list) })
		},
	}
	cmd.Flags().StringVar(&r.Partition, "partition", "", "List only the jobs of this `partition`, such as a tenant.")
	cmd.Flags().IntVar(&r.Limit, "limit", 100, "List at most this many jobs. 0 lists all.")
	cmd.AddCommand(newJobsShowCommand(a), newJobsCancelCommand(a))
	return a.share(withJSON|withStore, cmd)
}

func newJobsShowCommand(a *app) *cobra.Command {
	return a.share(withJSON|withStore, &cobra.Command{
		Use:   "show (ID | KEY)",
		Short: "Say where a job is, and what has happened to it",
		Long: `Say where a job is, and what has happened to it.

Give its idempotency key, or any message id that it has had.`,
		Example: "  sqsward jobs show order-7 --queue jobs",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			story, err := a.ops.Job(cmd.Context(), args[0], a.hooks())
			if err != nil {
				return err
			}
			return a.print(story, func() { a.printJob(story, args[0]) })
		},
	})
}

func newJobsCancelCommand(a *app) *cobra.Command {
	var r ops.CancelJobsRequest
	cmd := &cobra.Command{
		Use:   "cancel (ID | KEY | --partition P)",
		Short: "Stop a job, or all of one partition's",
		Long: `Stop a job, or all of one partition's, whether running or still in the queue.

Each message goes to the dead-letter queue with the cause "cancelled", so that it
can be sent back, and its workflow is undone. Messages sent later are not touched.
The exit code is 3 if a job may still be running.`,
		Example: `  sqsward jobs cancel order-7 --queue jobs --reason "sent by mistake"
  sqsward jobs cancel --partition acme --queue jobs --dry-run`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			r.Job, r.DryRun, r.Reason = strings.Join(args, ""), a.dryRun, a.reason
			result, err := a.ops.CancelJobs(cmd.Context(), r, a.hooks())
			if err != nil {
				return err
			}
			return a.printOrder(result, result.Summary, result.Trouble)
		},
	}
	cmd.Flags().StringVar(&r.Partition, "partition", "", "Cancel every job of this `partition` that has been sent until now.")
	return a.share(withJSON|withStore|changesLetters, cmd)
}

func (a *app) printJobs(list ops.JobList) {
	rows := make([][]string, len(list.Jobs))
	for i, job := range list.Jobs {
		rows[i] = []string{job.ID, job.Key, job.Partition, job.Host, termtext.Duration(job.Age()), strconv.Itoa(job.Attempt), job.Step}
	}
	if len(rows) > 0 {
		a.stdout.table([]string{"ID", "KEY", "PARTITION", "WORKER", "TIME", "ATTEMPT", "STEP"}, rows, nil)
		fmt.Fprintln(a.stdout)
	}
	a.sayf("%s running on %s, and about %s in the queue.", termtext.Plural(len(rows)+list.Omitted, "job"), termtext.Plural(list.Workers, "worker"), termtext.Plural(list.Queued, "message"))
	if list.Omitted > 0 {
		a.sayf("Only the %s longest are shown; --limit 0 shows all.", termtext.Count(len(rows)))
	}
	if list.Unlisted > 0 {
		a.sayf("The list is cut short: the workers are running %s that they do not list.", termtext.Plural(list.Unlisted, "more job"))
	}
	for _, sum := range board.ByReason(list.Waits) {
		most := list.Waits[slices.IndexFunc(list.Waits, func(w board.Wait) bool { return w.Reason == sum.Reason })]
		if most.Partition == "" {
			a.sayf("%s.", ops.DescribeWait(sum))
		} else {
			a.sayf("%s; partition %s has %s of them.", ops.DescribeWait(sum), most.Partition, termtext.Count(most.Count))
		}
	}
	if n := len(list.Cancels); n > 0 {
		a.sayf("%s yet to meet a message.", termtext.Plural(n, "cancel"))
	}
}

func (a *app) printJob(s ops.JobStory, name string) {
	field := func(label, value string) { a.printField(fmt.Sprintf("%-9s", label), a.stdout.bold, value) }
	field("State", string(s.State)+". "+s.Summary)
	field("ID", s.ID)
	field("Key", s.Key)
	if s.Running != nil {
		field("Partition", s.Running.Partition)
		field("Step", s.Running.Step)
	}
	if c := s.Cancel; c != nil {
		field("Cancel", "asked for by "+c.By+" on "+c.At.Local().Format(statusTimeLayout))
	}
	for _, attempt := range s.Attempts {
		field("Failed", fmt.Sprintf("%s  %s on %s: %s", attempt.Time.Format(time.RFC3339), attempt.Cause, attempt.Host, termtext.Truncate(attempt.Error, 200)))
	}
	for _, step := range s.History {
		field("History", describeStep(step))
	}
	switch selector := a.selector(ops.Ref{Queue: s.Queue}) + a.storeFlag(); s.State {
	case ops.JobDead:
		field("Next", "sqsward dlq show "+s.DLQID+" "+selector)
	case ops.JobRunning, ops.JobWaiting:
		field("To stop", "sqsward jobs cancel "+selector+" -- "+termtext.ShellWord(name))
	}
}
