package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/alarms"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

func newAlarmsCommand(a *app) *cobra.Command {
	command := func(use, short, example string, set shared, run func(context.Context) error) *cobra.Command {
		return a.share(set|withJSON, &cobra.Command{
			Use: use, Short: short, Example: example,
			RunE: func(cmd *cobra.Command, _ []string) error { return run(cmd.Context()) },
		})
	}
	apply := command("apply", "Create or update the alarms, their SNS topic and the dashboard",
		"  sqsward alarms apply --queue jobs --subscribe oncall@example.com\n  sqsward alarms apply --queue jobs --topic arn:aws:sns:us-east-1:123456789012:oncall --max-age 1h", withDryRun, a.applyAlarms)
	a.bindAlarmFlags(apply)
	status := command("status", "Show each alarm's state and the reason for it",
		"  sqsward alarms status --queue jobs\n  sqsward alarms status --json | jq '.queues[].alarms[] | select(.state == \"ALARM\")'", withScope, a.showAlarms)
	test := command("test", "Fire an alarm, to check that it reaches someone",
		"  sqsward alarms test --queue jobs\n  sqsward alarms test --queue jobs --dry-run", withDryRun, a.testAlarms)
	remove := command("delete", "Remove the alarms, topic and dashboard that sqsward made",
		"  sqsward alarms delete --queue jobs --dry-run\n  sqsward alarms delete --queue jobs", withDryRun|withYes, a.deleteAlarms)

	cmd := &cobra.Command{
		Use:     "alarms",
		Short:   "Manage the CloudWatch alarms of a queue",
		Example: "  sqsward alarms apply --queue jobs --subscribe oncall@example.com\n  sqsward alarms test --queue jobs",
	}
	cmd.AddCommand(apply, status, test, remove)
	return cmd
}

func (a *app) bindAlarmFlags(cmd *cobra.Command) {
	a.bind(cmd, "topic", "alarms.topic")
	a.bind(cmd, "subscribe", "alarms.subscribe")
	a.bind(cmd, "max-age", "alarms.max_age")
	a.bindOff(cmd, "no-dashboard", "alarms.dashboard", "Leave out the dashboard.")
}

func (a *app) applyAlarms(ctx context.Context) error {
	return a.reportChanges(a.ops.ApplyAlarms(ctx, a.dryRun, a.hooks()))
}

func (a *app) deleteAlarms(ctx context.Context) error {
	hooks := a.hooks()
	if !isTerminal(a.stdin) { // no message is at stake, so a script needs no --yes
		hooks.Confirm = nil
	}
	return a.reportChanges(a.ops.DeleteAlarms(ctx, ops.DeleteAlarmsRequest{EvenIfOtherDLQ: a.given("queue"), DryRun: a.dryRun}, hooks))
}

func (a *app) showAlarms(ctx context.Context) error {
	var all []alarms.Alarm
	var queues []ops.QueueAlarms
	var err error
	if a.scope.on() {
		queues, err = a.ops.AlarmsIn(ctx, a.scope.prefix, a.scanHooks())
	} else {
		queues, err = a.ops.Alarms(ctx, a.scanHooks())
	}
	if len(queues) == 0 && err == nil {
		a.noteNoQueues(ctx)
	}
	for _, queue := range queues {
		if queue.Unwatched {
			a.warnf("no alarm would notify anyone about the dead letters of %s: run sqsward alarms apply %s", queue.Queue, a.selector(queue.Ref))
		} else if len(queue.Alarms) == 0 && !a.scope.on() {
			a.warnf("%s has none of sqsward's alarms: run sqsward alarms apply %s", queue.Queue, a.selector(queue.Ref))
		}
		for _, alarm := range queue.Alarms {
			if !slices.ContainsFunc(all, func(seen alarms.Alarm) bool {
				return seen.Name == alarm.Name && slices.Equal(seen.Actions, alarm.Actions)
			}) {
				all = append(all, alarm)
			}
		}
	}
	if a.scope.on() {
		firing := slices.DeleteFunc(slices.Clone(all), func(alarm alarms.Alarm) bool { return !alarm.Firing() })
		all = append(firing, slices.DeleteFunc(all, alarms.Alarm.Firing)...)
	}
	switch {
	case a.json && (len(queues) > 0 || err == nil):
		return errors.Join(err, a.printJSON(map[string]any{"queues": queues}))
	case len(all) > 0:
		a.printAlarmStates(all)
	}
	return err
}

func (a *app) printAlarmStates(states []alarms.Alarm) {
	rows := make([][]string, len(states))
	for i, alarm := range states {
		rows[i] = []string{alarm.Name, alarm.State, "", alarm.Reason}
		if alarm.Muted {
			rows[i][1] += " (muted)"
		}
		if !alarm.Since.IsZero() {
			rows[i][2] = termtext.Duration(max(time.Since(alarm.Since), 0).Round(time.Second))
		}
	}
	a.stdout.table([]string{"ALARM", "STATE", "FOR", "REASON"}, rows, func(row, column int) lipgloss.Style {
		return a.stdout.badIf(column == 1 && states[row].Firing())
	})
	for _, alarm := range states {
		if alarm.Firing() && alarm.Description != "" {
			fmt.Fprintf(a.stdout, "\n%s\n", termtext.Line(alarm.Description))
		}
	}
}

func (a *app) testAlarms(ctx context.Context) error {
	var results []alarms.TestResult
	err := a.ops.TestAlarms(ctx, a.dryRun, a.hooks(), func(result alarms.TestResult) {
		results = append(results, result)
		if !a.json {
			a.printTestResult(result)
		}
	})
	if a.json && len(results) > 0 {
		return errors.Join(err, a.printJSON(map[string]any{"dry_run": a.dryRun, "tests": results}))
	}
	return err
}

func (a *app) printTestResult(result alarms.TestResult) {
	fmt.Fprintf(a.stdout, "%s: %s\n  %s\n", a.stdout.bold.Render(result.Alarm), result.Outcome, termtext.Line(result.Reason))
	for _, s := range result.Subscriptions {
		state := "confirmed"
		if !s.Confirmed {
			state = "not confirmed, so it receives no notifications"
		}
		fmt.Fprintf(a.stdout, "  %s (%s)\n", termtext.Line(s.Protocol+" "+s.Endpoint), state)
	}
}
