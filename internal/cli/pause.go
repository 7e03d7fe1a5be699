package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

func newPauseCommand(a *app) *cobra.Command {
	var r ops.PauseRequest
	cmd := &cobra.Command{
		Use:   "pause",
		Short: "Stop a queue's workers from taking messages",
		Long: `Stop every worker that shares the store from taking a queue's messages.

Running jobs finish, and no attempt is used up. A worker that starts meanwhile
stays paused. The exit code is 3 if a worker does not confirm the pause.`,
		Example: `  sqsward pause --queue jobs --for 30m --reason "database upgrade"`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("for") && r.For <= 0 {
				return usageErrorf("--for must be a time such as 30m; leave it out to pause until sqsward resume")
			}
			r.DryRun = a.dryRun
			result, err := a.ops.Pause(cmd.Context(), r, a.hooks())
			if err != nil {
				return err
			}
			return a.printPaused(result, "pause")
		},
	}
	durationFlag(cmd, &r.For, "for", 0, "End the pause after this time. By default it lasts until sqsward resume.")
	a.addPauseFlags(cmd, &r)
	return cmd
}

func newResumeCommand(a *app) *cobra.Command {
	var r ops.PauseRequest
	cmd := &cobra.Command{
		Use:     "resume",
		Short:   "Let a paused queue's workers take messages again",
		Example: "  sqsward resume --queue jobs",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			r.DryRun = a.dryRun
			result, err := a.ops.Resume(cmd.Context(), r, a.hooks())
			if err != nil {
				return err
			}
			return a.printPaused(result, "resume")
		},
	}
	a.addPauseFlags(cmd, &r)
	return cmd
}

func (a *app) addPauseFlags(cmd *cobra.Command, r *ops.PauseRequest) {
	addReason(cmd, &r.Reason)
	a.bind(cmd, "store", "store.url")
	a.addJSON(cmd)
	a.addDryRun(cmd)
	// No message moves, so nothing is asked, but a script may pass --yes to every command.
	a.addYes(cmd)
	cmd.Flags().Lookup("yes").Hidden = true
}

func (a *app) printPaused(result ops.PauseResult, verb string) error {
	workers, unchanged := termtext.Plural(len(result.Workers), "worker"), verb == "resume" && !result.WasPaused
	var text string
	switch {
	case unchanged:
		text = result.Queue + " is not paused."
	case result.DryRun:
		text = fmt.Sprintf("Would %s %s, which has %s. Nothing was changed.", verb, result.Queue, workers)
	case result.Pause == nil && verb == "pause":
		text = "The pause of " + result.Queue + " is over already."
	case result.Pause == nil:
		text = fmt.Sprintf("Resumed %s: %d of %s confirmed.", result.Queue, result.Obeyed, workers)
	case len(result.Workers) == 0:
		text = fmt.Sprintf("No worker of %s was stopped. One that starts with this store stays paused %s.", result.Queue, describeEnd(result.Pause))
	default:
		text = fmt.Sprintf("Paused %s %s: %d of %s confirmed, with %s still running.", result.Queue, describeEnd(result.Pause), result.Obeyed, workers, termtext.Plural(result.Running, "job"))
	}
	if !a.json {
		fmt.Fprintln(a.stdout, text)
	} else if err := a.printJSON(result); err != nil {
		return err
	}
	if len(result.Workers) == 0 && result.Pause != nil && result.Pause.NewStore && !result.DryRun {
		return troubleErrorf("no worker of %s is using %s, which did not exist before the pause; if any is running, it is not paused: check store.url against theirs",
			result.Queue, termtext.Line(a.cfg.Store.URL))
	}
	if len(result.Workers) == 0 {
		a.warnf("no worker of %s has reported to the store. Other consumers, and sqsward releases that have no pause command, ignore a pause. %s", result.Queue, a.ops.WhyNoRecords())
	}
	var late []string
	for _, line := range result.Workers {
		if line.Paused != (result.Pause != nil) {
			late = append(late, line.Host)
		}
	}
	if len(late) > 0 && !result.DryRun && !unchanged {
		return troubleErrorf("the workers on %s have not confirmed the change; check that they are running and can reach the store", termtext.Line(strings.Join(late, ", ")))
	}
	return nil
}

func describeEnd(p *board.Pause) string {
	if p.Until.IsZero() {
		return "until it is resumed"
	}
	return "until " + p.Until.Local().Format(statusTimeLayout)
}

func describePause(p *board.Pause) string {
	text := fmt.Sprintf("by %s since %s, %s", p.By, p.Since.Local().Format(statusTimeLayout), describeEnd(p))
	if p.Reason != "" {
		text += ": " + p.Reason
	}
	return text
}

// describeWorkers sums up the live workers of a queue.
func describeWorkers(lines []board.Line) string {
	hosts := map[string]int{}
	var running, held, paused, open int
	for _, line := range lines {
		hosts[line.Host]++
		running, held = running+line.Running, held+line.Held
		if line.Paused {
			paused++
		}
		if line.Breaker != "closed" {
			open++
		}
	}
	text := fmt.Sprintf("%d on %s; %s running, %s held", len(lines), describeCounts(hosts), termtext.Plural(running, "job"), termtext.Count(held))
	if paused > 0 {
		text += fmt.Sprintf("; %d paused", paused)
	}
	if open > 0 {
		text += fmt.Sprintf("; %d with an open breaker", open)
	}
	return text
}
