package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/setup/doctor"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

func (a *app) doctorOfAll(cmd *cobra.Command) error {
	reports, err := withProgress(a, func(h ops.Hooks) ([]doctor.Report, error) { return a.ops.ExamineAll(cmd.Context(), a.scope.prefix, h) })
	if err != nil {
		return err
	}
	if len(reports) == 0 {
		a.noteNoQueues(cmd.Context())
	}
	if a.json {
		if err := a.printJSON(map[string]any{"queues": reports}); err != nil {
			return err
		}
	} else if len(reports) > 0 {
		a.printFindings(reports)
	}
	return verdictOn(reports)
}

// printFindings gives the worst first, and what several queues share once.
func (a *app) printFindings(reports []doctor.Report) {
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
