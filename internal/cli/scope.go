package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/ops"
)

// scope is the flags that take a command across the account.
type scope struct {
	all    bool
	prefix string
}

// on reports whether the queues are to be discovered.
func (s *scope) on() bool { return s.all || s.prefix != "" }

// addScope gives cmd --all and --prefix, whose values are then in a.scope.
func (a *app) addScope(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.scope.all, "all", false, "Include every queue of the account in this Region.")
	cmd.Flags().StringVar(&a.scope.prefix, "prefix", "", "Include every queue whose name starts with this `text`.")
	onlyOnce(cmd, "prefix", "use a prefix that the names share, or --all")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("prefix") && a.scope.prefix == "" {
			return usageErrorf("--prefix is empty; give it a value, or pass --all")
		}
		named := slices.IndexFunc(a.overrides, func(flag config.Flag) bool { return flag.Key == "queue" || flag.Key == "dlq" })
		if a.scope.on() && named >= 0 {
			return usageErrorf("%s names one queue, and --all and --prefix find many; leave one out", a.overrides[named].Name)
		}
		return nil
	}
	return cmd
}

// withProgress runs work that reads many queues, and takes its bar away after.
func withProgress[T any](a *app, work func(ops.Hooks) (T, error)) (T, error) {
	t := &triage{app: a}
	defer t.endProgress()
	return work(t.hooks())
}

func (a *app) discover(cmd *cobra.Command) (ops.Account, error) {
	return withProgress(a, func(h ops.Hooks) (ops.Account, error) { return a.ops.Discover(cmd.Context(), a.scope.prefix, h) })
}

// acrossDLQs lets a dlq command read every dead-letter queue that is found.
func (a *app) acrossDLQs(cmd *cobra.Command) *cobra.Command {
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if a.scope.on() {
			account, err := a.discover(cmd)
			if err != nil {
				return err
			}
			a.ops = a.ops.OnDeadLetters(account, a.hooks())
		}
		return run(cmd, args)
	}
	return a.addScope(cmd)
}

// noteNoQueues says where nothing was found, as the usual cause is another Region.
func (a *app) noteNoQueues(ctx context.Context) {
	cfg, _ := a.ops.AWS(ctx) // it was loaded to look for the queues
	if a.scope.prefix != "" {
		a.notef("No queue in %s starts with %s; case matters. Check --prefix, --region and --profile.", cfg.Region, a.scope.prefix)
	} else {
		a.notef("There is no queue in %s. Check --region and --profile.", cfg.Region)
	}
}
