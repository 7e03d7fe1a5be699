package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/human"
)

var selectionFlagNames = []string{"cause", "error", "contains", "id", "source", "release", "since", "until", "where", "limit"}

func addSelectionFlags(cmd *cobra.Command, s *ops.Selection) {
	flags := cmd.Flags()
	flags.StringArrayVar(&s.Causes, "cause", nil, "Select by `cause`, as dlq summary prints it. Can be repeated.")
	flags.StringArrayVar(&s.Errors, "error", nil, "Select by error `group`: its key or name, as dlq summary --by error prints it. Can be repeated.")
	flags.StringArrayVar(&s.Contains, "contains", nil, "Select by `text` in the body, attributes or errors, ignoring case. If repeated, all must match.")
	flags.StringArrayVar(&s.IDs, "id", nil, "Select by message `id`. Can be repeated.")
	flags.StringArrayVar(&s.Sources, "source", nil, "Select by the `queue` that a message failed in, where several share a DLQ. Can be repeated.")
	flags.StringArrayVar(&s.Releases, "release", nil, "Select by the handler's `release` at the last failure, as dlq summary --by release prints it. Can be repeated.")
	momentFlag(cmd, &s.Since, "since", "Select what failed since this time: 2h or 3d ago, or such as 2027-01-15T08:00Z.")
	momentFlag(cmd, &s.Until, "until", "Select what failed before this time, which is written like that of --since.")
	flags.StringVar(&s.Where, "where", "", "Select by a `jq` condition on the body, such as '.country == \"UK\"'.")
	onlyOnce(cmd, "where", `join conditions with "and" or "or"`)
	flags.BoolVar(&s.Payload, "payload", false, "Run jq expressions and edits on the message inside an envelope, such as that of SNS.")
	flags.IntVar(&s.Limit, "limit", 0, "Select at most this many.")
}

// momentFlag declares a flag that takes a time, or how long ago that was.
func momentFlag(cmd *cobra.Command, target *time.Time, name, help string) {
	parsedFlag(cmd, name, "time", "", help, func(text string) error {
		at, isTime := human.ParseTime(text)
		if !isTime {
			ago, err := human.ParseDuration(text)
			if err != nil {
				return fmt.Errorf("it is not a time such as 2027-01-15T08:00Z, and as a duration it %w", err) // pflag has quoted the text
			}
			at = time.Now().Add(-ago)
		}
		*target = at
		return nil
	})
}

// tidySelection takes the values of flags as people paste them.
func tidySelection(cmd *cobra.Command, s *ops.Selection) error {
	if cmd.Flags().Changed("limit") && s.Limit < 1 {
		return problem.Invalidf("--limit must be 1 or more")
	}
	for _, names := range [][]string{s.Causes, s.Errors} {
		for i, name := range names {
			names[i] = strings.TrimSpace(name)
		}
	}
	for i, release := range s.Releases {
		s.Releases[i] = failure.CleanRelease(release)
	}
	s.IDs = strings.Fields(strings.ReplaceAll(strings.Join(s.IDs, " "), ",", " "))
	return nil
}

// selectionText is the selection as it was typed; empty if there is none.
func (a *app) selectionText() string {
	var words []string
	for _, name := range selectionFlagNames {
		if flag := a.cmd.Flags().Lookup(name); flag.Changed {
			words = append(words, "--"+name, strings.Join(valuesOf(flag), ", "))
		}
	}
	return strings.Join(words, " ")
}
