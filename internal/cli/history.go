package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/history"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

func newHistoryCommand(a *app) *cobra.Command {
	var since time.Duration
	cmd := &cobra.Command{
		Use:   "history [ID]",
		Short: "List who replayed, discarded, redrove or paused what",
		Long: `List the replays, discards, imports, redrives and pauses of the last 90 days.

Given an operation's id, show all that was recorded of it. Given a message id,
old or new, show what happened to that message.`,
		Example: `  sqsward history --queue jobs --since 7d
  sqsward history 5fea7756-0ea4-451a-a703-a558b933e274`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var r ops.HistoryRequest
			if cmd.Flags().Changed("since") {
				r.Since = time.Now().Add(-since)
			}
			if len(args) > 0 {
				r.ID = strings.TrimSpace(args[0])
				if r.ID == "" {
					return problem.Invalidf("the id is empty; give one, or leave it out")
				}
			}
			result, err := a.ops.History(cmd.Context(), r, a.hooks())
			if err != nil {
				return err
			}
			return a.printHistory(result, r.ID)
		},
	}
	durationFlag(cmd, &since, "since", 0, "List only the operations that began within this time, such as 2h or 7d.")
	return a.share(withJSON|withStore, cmd)
}

func (a *app) printHistory(result ops.History, id string) error {
	switch {
	case id != "" && len(result.Entries) == 0:
		return fmt.Errorf("the history has no operation or message with the id %q; sqsward history%s lists the operations", id, a.storeFlags())
	case a.json:
		return a.printJSON(result)
	case len(result.Entries) == 0:
		fmt.Fprintln(a.stdout, "Nothing has been recorded.")
		a.notef("%s", a.ops.WhyNoRecords())
	case len(result.Story) > 0:
		for _, step := range result.Story {
			fmt.Fprintln(a.stdout, termtext.Line(describeStep(step)))
		}
	case id != "":
		a.printEntry(result.Entries[0])
	default:
		var rows [][]string
		for _, e := range result.Entries {
			rows = append(rows, []string{e.ID, e.Started.Format(time.RFC3339), string(e.Kind), e.Queue, e.User, e.Counts(), e.Outcome, e.Reason})
		}
		a.stdout.table([]string{"ID", "STARTED", "WHAT", "QUEUE", "WHO", "COUNTS", "OUTCOME", "REASON"}, rows, nil)
	}
	return nil
}

func (a *app) printEntry(e history.Entry) {
	field := func(label, value string) { a.printField(fmt.Sprintf("%-10s", label), a.stdout.bold, value) }
	moment := func(label string, t time.Time) {
		if !t.IsZero() {
			field(label, t.Format(time.RFC3339))
		}
	}
	field("What", string(e.Kind)+" on "+e.Queue)
	moment("Started", e.Started)
	moment("Ended", e.Ended)
	moment("Until", e.Until)
	field("User", e.User)
	field("Identity", cmp.Or(e.Identity, "not known"))
	field("Reason", e.Reason)
	field("Selection", e.Selection)
	field("Edit", e.Edit)
	field("To", e.To)
	field("File", e.File)
	field("Counts", e.Counts())
	if len(e.Causes) > 0 {
		field("Causes", describeCounts(e.Causes))
	}
	field("Outcome", e.Outcome)
	field("Because", e.Detail)
	field("Rests on", e.Basis)
	if !e.FollowedUntil.IsZero() {
		field("Following", "workers report on the rest until "+e.FollowedUntil.Format(time.RFC3339))
	}
	a.printGroups(e.Groups, ops.Ref{DLQ: e.Queue})
}

var pastTense = map[history.Kind]string{history.Replay: "replayed", history.Discard: "discarded", history.Import: "imported", history.Redrive: "redriven", history.Heal: "sent back in a heal", history.Erase: "erased"}

// describeStep tells one operation from a message's side.
func describeStep(s history.Step) string {
	e, m := s.Entry, s.Message
	var text strings.Builder
	fmt.Fprintf(&text, "%s  %s", e.Started.Format(time.RFC3339), m.ID)
	if m.Cause != "" {
		fmt.Fprintf(&text, " (%s)", m.Cause)
	}
	fmt.Fprintf(&text, " was %s by %s", cmp.Or(pastTense[e.Kind], string(e.Kind)), e.User)
	if m.CopyID != "" {
		fmt.Fprintf(&text, " as %s", m.CopyID)
	}
	if m.Edited {
		text.WriteString(", edited")
	}
	if e.File != "" && (m.Edited || e.Kind == history.Discard) {
		fmt.Fprintf(&text, ", with the original in %s", e.File)
	}
	if m.Outcome != "" {
		fmt.Fprintf(&text, "; outcome: %s", m.Outcome)
	}
	if m.NewCause != "" {
		fmt.Fprintf(&text, " (%s)", m.NewCause)
	}
	if e.Reason != "" {
		fmt.Fprintf(&text, "; reason: %s", e.Reason)
	}
	return text.String() + " [" + e.ID + "]"
}

// storeFlags repeats the flags that chose the store, each after a space.
func (a *app) storeFlags() string { return a.whereFlags() + a.storeFlag() }

func (a *app) storeFlag() string {
	if a.cfg != nil && a.given("store.url") {
		return " " + flagToPaste("--store", a.cfg.Store.URL)
	}
	return ""
}
