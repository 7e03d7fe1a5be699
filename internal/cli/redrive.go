package cli

import (
	"cmp"
	"errors"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/redrive"
)

func newRedriveCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "redrive",
		Short: "Move dead letters back, and stop if they fail again",
		Example: `  sqsward redrive start --queue jobs --canary 10 --ramp
  sqsward redrive status --queue jobs
  sqsward redrive cancel --queue jobs`,
	}
	cmd.AddCommand(newRedriveStartCommand(a), newRedriveStatusCommand(a), newRedriveCancelCommand(a))
	return cmd
}

// addGuardFlags is for whichever command follows a task.
func addGuardFlags(cmd *cobra.Command, r *ops.RedriveRequest) {
	toleranceFlag(cmd, &r.Config.Tolerance)
	cmd.Flags().IntVar(&r.Config.MaxBacklog, "max-backlog", 1000, "Pause while more than `N` messages wait at the destination.")
	cmd.Flags().BoolVar(&r.Strict, "strict", false, "Exit 3 on any verdict but healthy.")
	durationFlag(cmd, &r.Config.Settle, "settle", time.Minute, "How long to wait for SQS's approximate counts to catch up before giving a verdict.")
}

func checkGuardFlags(cfg redrive.Config) error {
	switch {
	case cfg.MaxBacklog < 1:
		return problem.Invalidf("--max-backlog is %d: use 1 or more", cfg.MaxBacklog)
	case cfg.Settle < time.Second || cfg.Settle > 36*time.Hour:
		return problem.Invalidf("--settle is %s: use 1s to 36h, or --detach not to wait at all", termtext.Duration(cfg.Settle))
	}
	return nil
}

// toleranceFlag takes such as 5%. A bare 0.5 is refused: it could mean a half.
func toleranceFlag(cmd *cobra.Command, share *float64) {
	parsedFlag(cmd, "tolerance", "percent", "10%", "Percentage of each group that may fail again before the rest of it is left.", func(text string) error {
		number, marked := strings.CutSuffix(strings.TrimSpace(text), "%")
		value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if err != nil || !(value >= 0 && value <= 100) || (!marked && value != 0) {
			return errors.New("use a percentage from 0% to 100%, with its sign, such as 5%")
		}
		*share = cmp.Or(value/100, -1) // to a request, zero would mean the default
		return nil
	})
}

// outliveTerminal keeps a guard alive when its SSH session drops or its output
// is piped to a reader that leaves. The task would go on without it.
func outliveTerminal() { signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE) }

// namesOnlyTheDLQ tells --dlq, which means all its letters, from a queue in the configuration.
func (a *app) namesOnlyTheDLQ() bool { return a.given("dlq") && !a.given("queue") }
