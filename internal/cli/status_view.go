package cli

import (
	"fmt"

	"charm.land/lipgloss/v2"

	"github.com/sqsward/sqsward/alarms"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/redrive"
)

// printQueues gives times by the clock, not as ages, so that an unchanged state prints the same.
func (a *app) printQueues(report ops.Account) {
	for i, queue := range report.Queues {
		if i > 0 {
			fmt.Fprintln(a.stdout)
		}
		a.printDepths(queue)
		a.printFacts(queue)
	}
}

func (a *app) printDepths(status ops.QueueRow) {
	var rows [][]string
	add := func(role string, q *ops.QueueFigures) {
		if q != nil {
			rows = append(rows, []string{
				q.Name, role, termtext.Count(q.Visible), termtext.Count(q.InFlight), termtext.Count(q.Delayed),
				secondsText(q.VisibilitySeconds), secondsText(q.RetentionSeconds),
			})
		}
	}
	add("source", status.Source)
	add("DLQ", status.DLQ)
	headers := []string{"QUEUE", "ROLE", "VISIBLE", "IN FLIGHT", "DELAYED", "VISIBILITY", "RETENTION"}
	a.stdout.table(headers, rows, func(row, _ int) lipgloss.Style {
		return a.stdout.badIf(status.DLQ != nil && status.DLQ.Total() > 0 && row == len(rows)-1)
	})
	fmt.Fprintln(a.stdout)
}

func (a *app) printFacts(status ops.QueueRow) {
	s := a.stdout
	fact := func(label string, style lipgloss.Style, format string, args ...any) {
		fmt.Fprintln(s, s.bold.Render(fmt.Sprintf("%-8s", label)), style.Render(termtext.Line(fmt.Sprintf(format, args...))))
	}
	selector := a.selector(status.Ref)
	if len(status.Reasons) == 0 {
		fact("State", s.good, "%s", status.State)
	}
	for _, reason := range status.Reasons {
		style := s.warn
		if reason.State.Urgent() {
			style = s.bad
		}
		fact("State", style, "%s: %s%s", reason.State, reason.Text, a.wayOut(status, reason.State))
	}
	if status.MaxReceives > 0 {
		fact("Policy", plain, "dead-letter after %s", termtext.Plural(status.MaxReceives, "receive"))
	}
	if fleet := status.Fleet; fleet != nil && len(fleet.Workers) > 0 {
		fact("Workers", plain, "%s", describeWorkers(fleet.Workers))
		for _, wait := range board.ByReason(fleet.Waits) {
			fact("Waiting", plain, "%s", ops.DescribeWait(wait))
		}
		for _, use := range fleet.Limits {
			fact("Limit", plain, "%s", ops.DescribeLimit(use))
		}
	}
	if status.DLQ == nil {
		return
	}
	for _, alarm := range status.Alarms {
		fact("Alarm", s.badIf(alarm.Firing()), "%s", describeAlarmState(alarm))
	}
	if latest, task := status.Redrive, status.MoveTask; latest != nil && latest.Covers(task) {
		fact("Redrive", plain, "%s", a.describeRedrive(latest, status.Ref, task != nil && task.Active()))
	} else if status.Unread["move_task"] == "" {
		fact("Redrive", plain, "%s", describeLatestTask(status.MoveTask))
	}
	if status.DLQ.Visible > 0 && (status.MoveTask == nil || !status.MoveTask.Active()) {
		if status.Ref.DLQ != "" { // it need not be the source's own
			selector = a.selector(ops.Ref{DLQ: status.Ref.DLQ})
		}
		fact("Next", plain, "sqsward dlq summary %s", selector+a.storeFlag())
	}
}

// wayOut is the command that deals with a state, to follow its reason.
func (a *app) wayOut(row ops.QueueRow, state ops.State) string {
	selector := a.selector(row.Ref)
	switch state {
	case ops.Paused:
		return "; end it with sqsward resume " + selector + a.storeFlag()
	case ops.Unwatched:
		return "; run sqsward alarms apply " + selector
	case ops.DLQMissing:
		return "; run sqsward doctor " + selector
	case ops.NoDLQ:
		if row.FedBy != "" {
			return ", and --queue means the source; pass --queue " + row.FedBy
		}
		return "; " + a.adviseOnNoDLQ(row.Ref)
	}
	return ""
}

// describeWorkers sums up the live workers of a queue.
func describeWorkers(lines []board.Line) string {
	hosts := map[string]int{}
	var running, held, paused int
	for _, line := range lines {
		hosts[line.Host]++
		running, held = running+line.Running, held+line.Held
		if line.Paused {
			paused++
		}
	}
	text := fmt.Sprintf("%d on %s; %s running, %s held", len(lines), describeCounts(hosts), termtext.Plural(running, "job"), termtext.Count(held))
	if paused > 0 {
		text += fmt.Sprintf("; %d paused", paused)
	}
	return text
}

const statusTimeLayout = "Jan 2 15:04:05 MST"

func describeAlarmState(alarm alarms.Alarm) string {
	text := alarm.Name + ": " + alarm.State
	if alarm.Firing() {
		text += " since " + alarm.Since.Local().Format(statusTimeLayout)
	}
	if alarm.Muted {
		text += " (muted)"
	}
	return text
}

func describeLatestTask(t *redrive.Task) string {
	if t == nil {
		return "no recent move task"
	}
	text := fmt.Sprintf("%s, moved %s", t.Status, termtext.Count(t.Moved))
	if t.ToMove > 0 {
		text += " of " + termtext.Count(t.ToMove)
	}
	if t.Rate > 0 {
		text += fmt.Sprintf(" at %d a second", t.Rate)
	}
	text += ", started " + t.Started.Local().Format(statusTimeLayout)
	if t.FailureReason != "" {
		text += ": " + t.FailureReason + "; sqsward redrive status says what to do"
	}
	return text
}
