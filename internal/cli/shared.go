package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/problem"
)

// shared is a set of the flags, and the checks, that several commands have.
type shared int

const (
	withJSON shared = 1 << iota
	withYes
	withDryRun
	withStore
	withReason
	withScope     // --all and --prefix
	withSelection // of dead letters
	withChained
	// ignoringYes is for a command that never asks, as a script may pass --yes to every one.
	ignoringYes
	// noEmptyFlags keeps an unset shell variable from passing for a flag that was
	// left out, and so selecting every message or reading another input.
	noEmptyFlags

	changesLetters = withYes | withDryRun | withReason
	readsLetters   = withJSON | withStore | withSelection | withChained | noEmptyFlags
)

// share gives cmd some of the shared flags, whose values are then in a.
func (a *app) share(set shared, cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	if set&withJSON != 0 {
		flags.BoolVar(&a.json, "json", false, "Print JSON.")
	}
	if set&(withYes|ignoringYes) != 0 {
		flags.BoolVarP(&a.yes, "yes", "y", false, "Do not ask first.")
		flags.Lookup("yes").Hidden = set&ignoringYes != 0
	}
	if set&withDryRun != 0 {
		flags.BoolVar(&a.dryRun, "dry-run", false, "Show what would be done, and change nothing.")
	}
	if set&withStore != 0 {
		a.bind(cmd, "store", "store.url")
	}
	if set&withReason != 0 {
		flags.StringVar(&a.reason, "reason", "", "Record this `text` in the history as the reason.")
	}
	if set&withScope != 0 {
		flags.BoolVar(&a.scope.all, "all", false, "Include every queue of the account in this Region.")
		flags.StringVar(&a.scope.prefix, "prefix", "", "Include every queue whose name starts with this `text`.")
		onlyOnce(cmd, "prefix", "use a prefix that the names share, or --all")
	}
	if set&withSelection != 0 {
		addSelectionFlags(cmd, &a.reading.Selection)
	}
	if set&withChained != 0 {
		flags.BoolVar(&a.reading.AllowChained, "allow-chained", false, "Read a DLQ that has its own redrive policy. Reading can move its messages on to the next DLQ.")
	}
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return a.checkShared(set, cmd) }
	return cmd
}

func (a *app) checkShared(set shared, cmd *cobra.Command) error {
	named := slices.IndexFunc(a.overrides, func(flag config.Flag) bool { return flag.Key == "queue" || flag.Key == "dlq" })
	switch empty := emptyFlag(cmd); {
	case cmd.Flags().Changed("prefix") && a.scope.prefix == "":
		return problem.Invalidf("--prefix is empty; give it a value, or pass --all")
	case a.scope.on() && named >= 0:
		return problem.Invalidf("%s names one queue, and --all and --prefix find many; leave one out", a.overrides[named].Name)
	case set&noEmptyFlags != 0 && empty != "":
		return problem.Invalidf("--%s is empty; give it a value, or leave it out", empty)
	case set&withSelection == 0:
		return nil
	}
	if err := tidySelection(cmd, &a.reading.Selection); err != nil || !a.scope.on() {
		return err
	}
	account, err := a.ops.Discover(cmd.Context(), a.scope.prefix, a.scanHooks())
	if err == nil {
		a.ops = a.ops.OnDeadLetters(account, a.hooks())
	}
	return err
}

// emptyFlag names one of the command's own flags that was given an empty value.
func emptyFlag(cmd *cobra.Command) (name string) {
	cmd.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && slices.ContainsFunc(valuesOf(flag), func(v string) bool { return strings.Trim(v, " \t\r\n,") == "" }) {
			name = flag.Name
		}
	})
	return name
}

func valuesOf(flag *pflag.Flag) []string {
	if list, ok := flag.Value.(pflag.SliceValue); ok {
		return list.GetSlice()
	}
	return []string{flag.Value.String()}
}

// scope is the flags that take a command across the account.
type scope struct {
	all    bool
	prefix string
}

// on reports whether the queues are to be discovered.
func (s *scope) on() bool { return s.all || s.prefix != "" }

// noteNoQueues says where nothing was found, as the usual cause is another Region.
func (a *app) noteNoQueues(ctx context.Context) {
	cfg, _ := a.ops.AWS(ctx) // it was loaded to look for the queues
	if a.scope.prefix != "" {
		a.notef("No queue in %s starts with %s; case matters. Check --prefix, --region and --profile.", cfg.Region, a.scope.prefix)
	} else {
		a.notef("There is no queue in %s. Check --region and --profile.", cfg.Region)
	}
}
