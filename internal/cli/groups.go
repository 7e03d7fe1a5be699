package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/redrive"
)

const groupWidth = 28

// printGroups prints the verdict of each group, unless there is only one and it did well.
func (a *app) printGroups(groups []redrive.Group, ref ops.Ref) {
	groups = slices.DeleteFunc(slices.Clone(groups), func(g redrive.Group) bool { return g.Letters == 0 })
	if len(groups) == 0 || (len(groups) == 1 && groups[0].Verdict == redrive.Healthy) {
		return
	}
	var rows [][]string
	for _, g := range groups {
		rows = append(rows, []string{
			g.Source, g.Key, termtext.Truncate(cmp.Or(g.Error, g.Cause), groupWidth), movedOf(g.Sent, g.Letters),
			termtext.Count(g.Consumed()), termtext.Count(g.Failing()), termtext.Count(g.Running()), string(g.Verdict),
		})
	}
	a.stdout.table([]string{"QUEUE", "KEY", "GROUP", "SENT", "SUCCEEDED", "FAILED", "RUNNING", "VERDICT"}, rows, nil)
	for _, g := range groups {
		if g.Next == "" {
			continue
		}
		next := g.Next
		if g.Key != "" && g.Left() > 0 {
			next += fmt.Sprintf("; to see those that are left: sqsward dlq list %s --source %s --error %s", a.dlqSelector(ref), termtext.ShellWord(g.Source), g.Key)
		}
		if len(groups) > 1 {
			next = g.Name() + ": " + g.Reason + "; " + next
		}
		fmt.Fprintln(a.stdout, "Next:", termtext.Line(next))
	}
}
