package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// breakdown counts the letters of a plan by what name makes of each.
func breakdown(plan dlq.Plan, name func(dlq.Outgoing) string) (map[string]int, error) {
	counts := map[string]int{}
	for p, err := range plan.Letters {
		if err != nil {
			return nil, err
		}
		counts[name(p)]++
	}
	return counts, nil
}

// describeCounts gives the one name, or else the commonest with their counts.
func describeCounts(counts map[string]int) string {
	const most = 8
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	if len(names) == 1 {
		return names[0]
	}
	var groups []dlq.Group
	for _, name := range names[:min(len(names), most)] {
		groups = append(groups, dlq.Group{Name: name, Count: counts[name]})
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", countsOf(groups), len(names)-most)
	}
	return countsOf(groups)
}

// planSubject names the letters of a plan, for a question or a dry run.
func planSubject(plan dlq.Plan) string {
	if plan.More {
		return deadLetters(plan.Count) + ", and any more that match but cannot be read yet,"
	}
	return deadLetters(plan.Count)
}

func (a *app) warnProblems(problems []dlq.Problem, total int) {
	for _, p := range problems {
		if p.Err != nil {
			p.Reason = problem.Reword(p.Err, a.word).Error()
		}
		a.warnf("%s", termtext.Line(cmp.Or(p.ID, "a message")+": "+p.Reason))
	}
	if total > len(problems) && len(problems) > 0 {
		a.warnf("and %s more", termtext.Count(total-len(problems)))
	}
}

func (a *app) warnOfDuplicates(outcome dlq.Outcome) {
	if outcome.MaybeDuplicated > 0 {
		a.warnf("%s may have been sent twice, because responses from AWS were lost", termtext.Plural(outcome.MaybeDuplicated, "message"))
	}
}

// warnOfView leaves out what the command's error will say.
func (a *app) warnOfView(view dlq.View) {
	for _, warning := range view.Cautions() {
		a.warnf("%s", termtext.Line(warning))
	}
}

// conclude warns of what a replay or a discard left undone, and gives its error.
func (a *app) conclude(view dlq.View, outcome dlq.Outcome, verb string, err error) error {
	a.warnOfView(view)
	a.warnProblems(outcome.Problems, outcome.Selected-outcome.Done)
	if err != nil { // what was not seen is down to the error
		view.Partial, view.Unmatched = false, nil
	}
	undone := ops.LeftUndone(view, outcome, verb)
	switch {
	case err != nil && outcome.Done > 0:
		return problem.Troublef("%w", errors.Join(interruption(err), undone))
	case err != nil && outcome.Undeleted > 0:
		return fmt.Errorf("%w\n%s", err, undone.Error())
	case err != nil:
		return err
	case outcome.Selected == 0:
		a.noteNoMatch(view)
	}
	return undone
}

// endDryRun tells what the real run would leave undone, with its exit code.
func (a *app) endDryRun(view dlq.View, plan dlq.Plan, verb string) error {
	a.warnOfView(view)
	a.warnProblems(plan.Problems, plan.Skipped)
	switch {
	case plan.Skipped > 0:
		return problem.Troublef("%s could not be %s", deadLetters(plan.Skipped), verb)
	case plan.Count == 0:
		a.noteNoMatch(view)
	case plan.More:
		a.notef("Only the dead letters that can be read now were checked: %s.", ops.WhyPartial(view))
		return nil
	}
	return ops.LeftUndone(view, dlq.Outcome{}, verb)
}
