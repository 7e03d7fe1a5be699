package cli

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sqsward/sqsward/internal/ops"
)

var selectionFlagNames = []string{"cause", "error", "contains", "id", "source", "since", "where", "limit"}

type selectionFlags struct {
	causes, ids, sources []string
	errors, contains     []string
	payload              bool
	since                time.Duration
	where                string
	limit                int
}

func addSelectionFlags(cmd *cobra.Command) *selectionFlags {
	s, flags := &selectionFlags{}, cmd.Flags()
	flags.StringArrayVar(&s.causes, "cause", nil, "Select by `cause`, as dlq summary prints it. Can be repeated.")
	flags.StringArrayVar(&s.errors, "error", nil, "Select by error `group`: its key or name, as dlq summary --by error prints it. Can be repeated.")
	flags.StringArrayVar(&s.contains, "contains", nil, "Select by `text` in the body, attributes or errors, ignoring case. If repeated, all must match.")
	flags.StringArrayVar(&s.ids, "id", nil, "Select by message `id`. Can be repeated.")
	flags.StringArrayVar(&s.sources, "source", nil, "Select by the `queue` that a message failed in, where several share a DLQ. Can be repeated.")
	durationFlag(cmd, &s.since, "since", 0, "Select what failed within this time, such as 2h or 3d.")
	flags.StringVar(&s.where, "where", "", "Select by a `jq` condition on the body, such as '.country == \"UK\"'.")
	onlyOnce(cmd, "where", `join conditions with "and" or "or"`)
	flags.BoolVar(&s.payload, "payload", false, "Run jq expressions and edits on the message inside an envelope, such as that of SNS.")
	flags.IntVar(&s.limit, "limit", 0, "Select at most this many.")
	return s
}

// onlyOnce refuses a second use of a flag, which would silently undo the first.
func onlyOnce(cmd *cobra.Command, name, advice string) {
	flag := cmd.Flags().Lookup(name)
	flag.Value = singleValue{flag.Value, flag, advice}
}

type singleValue struct {
	pflag.Value
	flag   *pflag.Flag
	advice string
}

func (v singleValue) Set(text string) error {
	if v.flag.Changed {
		return errors.New("the flag can be given only once; " + v.advice)
	}
	return v.Value.Set(text)
}

// refuseEmptyFlags keeps an unset shell variable from passing for a flag that
// was left out, and so selecting every message or reading another input.
func refuseEmptyFlags(cmd *cobra.Command) (err error) {
	local := cmd.LocalNonPersistentFlags()
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		if local.Lookup(flag.Name) != nil && slices.ContainsFunc(values, func(v string) bool { return strings.Trim(v, " \t\r\n,") == "" }) {
			err = usageErrorf("--%s is empty; give it a value, or leave it out", flag.Name)
		}
	})
	return err
}

func (s *selectionFlags) parse(cmd *cobra.Command) (ops.Selection, error) {
	selection := ops.Selection{Sources: s.sources, Contains: s.contains, Where: s.where, Payload: s.payload, Limit: s.limit, StatedIsNoRecord: true}
	if cmd.Flags().Changed("limit") && s.limit < 1 {
		return selection, errors.New("--limit must be 1 or more")
	}
	if cmd.Flags().Changed("since") {
		selection.Since = time.Now().Add(-s.since)
	}
	for _, cause := range s.causes {
		selection.Causes = append(selection.Causes, strings.TrimSpace(cause))
	}
	for _, group := range s.errors {
		selection.Errors = append(selection.Errors, strings.TrimSpace(group))
	}
	for _, list := range s.ids {
		selection.IDs = append(selection.IDs, strings.Fields(strings.ReplaceAll(list, ",", " "))...)
	}
	return selection, nil
}

// selectionText is the selection as it was typed; empty if there is none.
func (t *triage) selectionText() string {
	var words []string
	for _, name := range selectionFlagNames {
		if flag := t.cmd.Flags().Lookup(name); flag.Changed {
			value := flag.Value.String()
			if list, ok := flag.Value.(pflag.SliceValue); ok {
				value = strings.Join(list.GetSlice(), ", ")
			}
			words = append(words, "--"+name, value)
		}
	}
	return strings.Join(words, " ")
}
