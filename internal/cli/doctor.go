package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/setup/doctor"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

func newDoctorCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the worker's settings, the queues and the alarms against each other",
		Long: `Check the worker's settings, the queues and the alarms against each other.

Give it the workers' configuration. It changes nothing, and exits 3 if it finds an error.`,
		Example: `  sqsward doctor --queue jobs
  sqsward doctor --all
  sqsward doctor --config worker.yaml --json | jq '.queues[].findings[] | select(.severity != "ok")'`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.scope.on() {
				return a.doctorOfAll(cmd.Context())
			}
			return a.doctor(cmd.Context())
		},
	}
	return a.share(withJSON|withStore|withScope, cmd)
}

func (a *app) doctor(ctx context.Context) error {
	var reports []doctor.Report
	err := a.ops.Examine(ctx, a.hooks(), func(report doctor.Report) {
		reports = append(reports, report)
		if !a.json {
			a.printExam(report, len(reports) > 1)
		}
	})
	if a.json && len(reports) > 0 {
		err = errors.Join(err, a.printJSON(map[string]any{"queues": reports}))
	}
	return cmp.Or(err, verdictOn(reports))
}

func (a *app) doctorOfAll(ctx context.Context) error {
	reports, err := a.ops.ExamineAll(ctx, a.scope.prefix, a.scanHooks())
	if err != nil {
		return err
	}
	if len(reports) == 0 {
		a.noteNoQueues(ctx)
	}
	return cmp.Or(a.print(map[string]any{"queues": reports}, func() { a.printFindings(reports) }), verdictOn(reports))
}

func verdictOn(reports []doctor.Report) error {
	errorCount, blind := 0, ""
	for _, report := range reports {
		errorCount += report.Count(doctor.Error)
		if report.Blind() {
			blind = report.Queue
		}
	}
	switch {
	case errorCount > 0:
		return problem.Troublef("doctor found %s", termtext.Plural(errorCount, "error"))
	case blind != "":
		return fmt.Errorf("queue %s could not be read, so doctor could not check it", blind)
	}
	return nil
}

func (a *app) printExam(report doctor.Report, follows bool) {
	out := a.stdout
	if follows {
		fmt.Fprintln(out)
	}
	heading := report.Queue
	if report.DLQ != "" && report.DLQ != report.Queue {
		heading += " → " + report.DLQ
	}
	fmt.Fprintln(out, out.bold.Render(heading))
	line := a.printExamLine
	// The worst come last, where the eye lands.
	for _, severity := range []doctor.Severity{doctor.OK, doctor.Note, doctor.Unchecked, doctor.Warning, doctor.Error} {
		for _, finding := range report.Findings {
			if finding.Severity == severity {
				a.printFinding(finding)
			}
		}
	}
	fmt.Fprintln(out)
	if retries := report.Retries; retries != nil {
		line("Retries", describeSchedule(*retries), out.bold)
		line("Outage", describeOutage(*retries), out.bold)
	}
	line("Found", fmt.Sprintf("%s, %s, %d unchecked.", termtext.Plural(report.Count(doctor.Error), "error"),
		termtext.Plural(report.Count(doctor.Warning), "warning"), report.Count(doctor.Unchecked)), out.bold)
}

func (a *app) printFinding(finding doctor.Finding) {
	out := a.stdout
	styles := map[doctor.Severity]lipgloss.Style{doctor.OK: out.good, doctor.Warning: out.warn, doctor.Unchecked: out.warn, doctor.Error: out.bad}
	a.printExamLine(string(finding.Severity), finding.Summary, styles[finding.Severity])
	a.printExamLine("     why:", finding.Reason, out.faint)
	a.printExamLine("     fix:", finding.Fix, out.faint)
}

func (a *app) printExamLine(label, text string, style lipgloss.Style) {
	a.printField(fmt.Sprintf("  %-9s", label), style, text)
}

func describeSchedule(retries doctor.Retries) string {
	end := "then the dead-letter queue."
	if retries.Patience > 0 {
		end = fmt.Sprintf("more until it has failed for %s; %s", secondsText(retries.Patience), end)
	}
	if len(retries.Delays) == 0 {
		return "1 attempt; " + end
	}
	var waits []string
	for rest := retries.Delays; len(rest) > 0; {
		run := 1
		for run < len(rest) && rest[run] == rest[0] {
			run++
		}
		wait := secondsText(rest[0])
		if run > 1 {
			wait += fmt.Sprintf(" × %d", run)
		}
		waits, rest = append(waits, wait), rest[run:]
	}
	return fmt.Sprintf("%d attempts, with waits of at least %s; %s", retries.Attempts, strings.Join(waits, ", "), end)
}

func describeOutage(retries doctor.Retries) string {
	if !retries.Breaker {
		return fmt.Sprintf("Survives %s: the breaker is off, so a longer outage dead-letters good messages.", secondsText(retries.Outage))
	}
	return fmt.Sprintf("Survives %s if every message fails, and %s if only some do.", secondsText(retries.Outage), secondsText(retries.Backoff))
}

func secondsText(seconds int) string { return termtext.Duration(time.Duration(seconds) * time.Second) }

// printFindings gives the worst first, and what several queues share once.
func (a *app) printFindings(reports []doctor.Report) {
	if len(reports) == 0 {
		return
	}
	counts := map[doctor.Severity]int{}
	for _, report := range reports {
		counts[doctor.OK] += report.Count(doctor.OK)
	}
	for _, severity := range []doctor.Severity{doctor.Error, doctor.Warning, doctor.Unchecked, doctor.Note} {
		var order []doctor.Finding
		queues := map[doctor.Finding][]string{}
		for _, report := range reports {
			for _, finding := range report.Findings {
				if finding.Severity != severity {
					continue
				}
				if queues[finding] == nil {
					order = append(order, finding)
				}
				queues[finding] = append(queues[finding], report.Queue)
				counts[severity]++
			}
		}
		for _, finding := range order {
			switch names := queues[finding]; {
			case len(names) > 1:
				finding.Summary = fmt.Sprintf("%s and %s: %s", names[0], termtext.Plural(len(names)-1, "other"), finding.Summary)
			case !slices.Contains(strings.Fields(strings.TrimSuffix(finding.Summary, ".")), names[0]):
				finding.Summary = names[0] + ": " + finding.Summary
			}
			a.printFinding(finding)
		}
	}
	fmt.Fprintln(a.stdout)
	a.printExamLine("Found", fmt.Sprintf("%s, %s, %d unchecked in %s; %s passed.",
		termtext.Plural(counts[doctor.Error], "error"), termtext.Plural(counts[doctor.Warning], "warning"), counts[doctor.Unchecked],
		termtext.Plural(len(reports), "queue"), termtext.Plural(counts[doctor.OK], "check")), a.stdout.bold)
}
