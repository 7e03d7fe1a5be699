package cli

import (
	"fmt"
	"strings"
	"time"

	"charm.land/lipgloss/v2"

	"github.com/sqsward/sqsward/alarms"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/redrive"
)

// statusView gives times by the clock, not as ages, so that an unchanged state prints the same.
func (a *app) statusView(report ops.Status) string {
	views := make([]string, len(report.Queues))
	for i, queue := range report.Queues {
		views[i] = a.stdout.statusDepths(queue) + "\n" + a.statusFacts(queue)
	}
	return strings.Join(views, "\n")
}

func (s *screen) statusDepths(status ops.QueueStatus) string {
	var rows [][]string
	add := func(role string, q *ops.QueueFigures) {
		if q != nil {
			rows = append(rows, []string{
				q.Name, role, termtext.Count(q.Visible), termtext.Count(q.InFlight), termtext.Count(q.Delayed),
				termtext.Duration(time.Duration(q.VisibilitySeconds) * time.Second),
				termtext.Duration(time.Duration(q.RetentionSeconds) * time.Second),
			})
		}
	}
	add("source", status.Source)
	add("DLQ", status.DLQ)
	headers := []string{"QUEUE", "ROLE", "VISIBLE", "IN FLIGHT", "DELAYED", "VISIBILITY", "RETENTION"}
	return s.styledTable(headers, rows, func(row, _ int) lipgloss.Style {
		if status.DLQ != nil && status.DLQ.Total() > 0 && row == len(rows)-1 {
			return s.bad
		}
		return lipgloss.NewStyle()
	})
}

func (a *app) statusFacts(status ops.QueueStatus) string {
	s := a.stdout
	var text strings.Builder
	fact := func(label string, style lipgloss.Style, format string, args ...any) {
		fmt.Fprintln(&text, s.bold.Render(fmt.Sprintf("%-8s", label)), style.Render(termtext.Line(fmt.Sprintf(format, args...))))
	}
	unread := func(label, part string) bool {
		reason, failed := status.Unread[part]
		if failed {
			fact(label, s.warn, "not read: %s", reason)
		}
		return failed
	}
	plain, selector := lipgloss.NewStyle(), a.selector(status.Ref)
	switch {
	case status.MaxReceives > 0:
		fact("Policy", plain, "dead-letter after %s", termtext.Plural(status.MaxReceives, "receive"))
	case status.FedBy != "":
		fact("Policy", s.warn, "none: %s is a dead-letter queue, and --queue means the source; pass --queue %s", status.Source.Name, status.FedBy)
	case status.Source != nil:
		fact("Policy", s.warn, "none, so a failing message repeats until it expires; %s", a.adviseOnNoDLQ(status.Ref, ""))
	}
	if fleet := status.Fleet; !unread("Workers", "board") && fleet != nil {
		if fleet.Pause != nil {
			fact("Paused", s.warn, "%s; end it with sqsward resume %s", describePause(fleet.Pause), selector+a.storeFlag())
		}
		if len(fleet.Workers) > 0 {
			fact("Workers", plain, "%s", describeWorkers(fleet.Workers))
		}
	}
	if unread("DLQ", "dlq") || status.DLQ == nil {
		return text.String()
	}
	if !unread("Alarms", "alarms") && len(status.Alarms) == 0 {
		fact("Alarms", s.warn, "none from sqsward; run sqsward alarms apply %s", selector)
	}
	for _, alarm := range status.Alarms {
		style := plain
		if alarm.Firing() {
			style = s.bad
		}
		fact("Alarm", style, "%s", describeAlarmState(alarm))
	}
	if latest, task := status.Redrive, status.MoveTask; latest != nil && latest.Covers(task) {
		fact("Redrive", plain, "%s", a.describeRedrive(latest, status.Ref, task != nil && task.Active()))
	} else if !unread("Redrive", "move_task") {
		fact("Redrive", plain, "%s", describeLatestTask(status.MoveTask))
	}
	if status.DLQ.Visible > 0 && (status.MoveTask == nil || !status.MoveTask.Active()) {
		if status.Ref.DLQ != "" { // it need not be the source's own
			selector = a.selector(ops.Ref{DLQ: status.Ref.DLQ})
		}
		fact("Next", plain, "sqsward dlq summary %s", selector+a.storeFlag())
	}
	return text.String()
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
