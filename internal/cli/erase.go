package cli

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

func newEraseCommand(a *app) *cobra.Command {
	var r ops.EraseRequest
	cmd := &cobra.Command{
		Use:   "erase (--contains TEXT | --where JQ)",
		Short: "Remove one customer's data for good",
		Long: `Remove one customer's data for good: the matching dead letters, their records and
checkpoints, and their text in the history and in the archives that sqsward keeps.
No copy is kept. Exit code 3 means that some of the data is known to remain.`,
		Example: `  sqsward erase --queue jobs --contains ann@example.com --dry-run
  sqsward erase --queue jobs --where '.customer == "c42"' --reason "request 1093"`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.erase(cmd.Context(), r)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&r.Contains, "contains", "", "Erase what has this `text` as a whole word, number or address, ignoring case.")
	onlyOnce(cmd, "contains", "erase one text at a time")
	flags.StringVar(&r.Where, "where", "", "Erase the messages whose body meets a `jq` condition.")
	onlyOnce(cmd, "where", `join conditions with "and" or "or"`)
	cmd.MarkFlagsOneRequired("contains", "where")
	cmd.MarkFlagsMutuallyExclusive("contains", "where")
	flags.BoolVar(&r.Payload, "payload", false, "Run the condition on the message inside an envelope, such as that of SNS.")
	flags.StringArrayVar(&r.Files, "file", nil, "Also erase from this export or archive `file` of your own. Can be repeated.")
	return a.share(withJSON|withStore|changesLetters|withChained|noEmptyFlags, cmd)
}

func (a *app) erase(ctx context.Context, r ops.EraseRequest) error {
	r.DryRun, r.Reason, r.AllowChained = a.dryRun, a.reason, a.reading.AllowChained
	result, err := a.ops.Erase(ctx, r, a.scanHooks())
	if err != nil && len(result.Left) == 0 && result.Done == 0 {
		return err
	}
	a.warnOfView(result.View)
	if a.json {
		return errors.Join(a.printJSON(result), err)
	}
	if a.dryRun {
		for _, id := range result.IDs {
			a.sayf("%s", id)
		}
		a.sayf("Would erase %s. Nothing was changed.", result.Counts(result.Selected))
	} else {
		a.sayf("Erased %s.", result.Counts(result.Done))
	}
	for _, path := range slices.Sorted(maps.Keys(result.Archived)) {
		a.sayf("  %s in %s", termtext.Count(result.Archived[path]), path)
	}
	a.sayf("Not searched:")
	for _, place := range result.NotSearched {
		a.sayf("  %s", place)
	}
	return err
}
