package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/sqsward/sqsward/alarms"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

func (a *app) printAccount(account ops.Account) {
	if len(account.Queues) == 0 {
		return
	}
	s := a.stdout
	headers := []string{"QUEUE", "BACKLOG", "IN FLIGHT", "DLQ", "DEAD LETTERS", "ALARM", "STATE"}
	rows := make([][]string, len(account.Queues))
	for i, row := range account.Queues {
		rows[i] = accountCells(account, row)
	}
	// Each column is coloured by the troubles that it shows.
	bad := map[string][]ops.State{"DLQ": {ops.DLQMissing}, "DEAD LETTERS": {ops.DeadLetters}, "ALARM": {ops.Firing}}
	warn := map[string][]ops.State{"DLQ": {ops.NoDLQ}, "ALARM": {ops.Unwatched}}
	s.table(headers, rows, func(row, column int) lipgloss.Style {
		switch has, state := account.Queues[row].Has, account.Queues[row].State; {
		case slices.ContainsFunc(bad[headers[column]], has), headers[column] == "STATE" && state.Urgent():
			return s.bad
		case slices.ContainsFunc(warn[headers[column]], has), headers[column] == "STATE" && state != ops.Healthy:
			return s.warn
		}
		return plain
	})
	fmt.Fprintln(s)
	a.printTroubles(account)
}

// accountCells has "-" for what does not apply, and "?" for what is not known.
// Trouble is in capitals, so that it stands out without colour too.
func accountCells(account ops.Account, row ops.QueueRow) []string {
	if row.Unread["queue"] != "" {
		return []string{row.Name, "?", "?", "?", "?", "?", string(row.State)}
	}
	backlog, inFlight, dlq, dead, alarm := "-", "-", cmp.Or(row.DLQName, "NONE"), "-", "-"
	switch {
	case row.Source != nil:
		backlog, inFlight = termtext.Count(row.Source.Visible), termtext.Count(row.Source.InFlight)
	case row.Guessed:
		dlq = "itself, by its name"
	default:
		dlq = "itself"
	}
	switch {
	case row.DLQ != nil:
		dead = termtext.Count(row.DLQ.Total())
	case row.Has(ops.DLQMissing):
		dlq += " (MISSING)"
	case row.DLQName != "":
		dead = "?"
	}
	switch {
	case account.Unread["alarms"] != "":
		alarm = "?"
	case row.Has(ops.Firing) && row.Has(ops.Unwatched):
		alarm = "FIRING, UNWATCHED"
	case row.Has(ops.Firing):
		alarm = "FIRING"
	case row.Has(ops.Unwatched):
		alarm = "UNWATCHED"
	case slices.ContainsFunc(row.Alarms, func(a alarms.Alarm) bool { return !a.Muted }):
		alarm = "watched"
	}
	return []string{row.Name, backlog, inFlight, dlq, dead, alarm, string(row.State)}
}

// printTroubles counts each trouble, with the command for the first queue that has it.
func (a *app) printTroubles(account ops.Account) {
	where := account.Region
	if account.Prefix != "" {
		where += " with the prefix " + account.Prefix
	}
	a.sayf("%s in %s.", termtext.Plural(len(account.Queues), "queue"), where)
	for _, advice := range []struct {
		trouble       ops.State
		what, command string
	}{
		{ops.Blocked, "Blocked by a provider's account", "status"},
		{ops.Stuck, "Stuck", "status"},
		{ops.Paused, "Paused", "status"},
		{ops.DeadLetters, "With dead letters", "dlq summary"},
		{ops.DLQMissing, "With a DLQ that is missing", "doctor"},
		{ops.NoDLQ, "With no DLQ, so that failures repeat until they expire", "setup --dry-run"},
		{ops.Unwatched, "With a DLQ that has no working alarm", "alarms apply --subscribe ADDRESS"},
	} {
		rows := slices.DeleteFunc(slices.Clone(account.Queues), func(row ops.QueueRow) bool { return !row.Has(advice.trouble) })
		if len(rows) > 0 {
			a.sayf("%s: %s. Start with: sqsward %s %s", advice.what, termtext.Count(len(rows)), advice.command, a.selector(rows[0].Ref))
		}
		if len(rows) > 0 && advice.trouble == ops.NoDLQ {
			a.sayf("If one of those is itself the DLQ of a function, rule or topic, do not set it up: name it with --dlq, or under dlqs.")
		}
	}
	for _, part := range []string{"alarms", "mute_rules", "paused"} {
		if reason := account.Unread[part]; reason != "" {
			a.sayf("Not read, %s: %s", strings.ReplaceAll(part, "_", " "), reason)
		}
	}
	for _, row := range account.Queues {
		if reason := row.WhyUnread(); reason != "" {
			a.sayf("Not read, %s: %s", row.Name, reason)
		}
	}
}
