package dlq

import (
	"context"
)

// DiscardChecked is Discard that tells of letters whose workflows are half
// finished: before the review for those in the plan, and at the end for those of
// later rounds, which pass no review.
func (s *Scan) DiscardChecked(ctx context.Context, selection Selection, archive Archive, workflows *Workflows,
	tell func(_ []Unfinished, unreadable error), review func(Plan) error,
) (Outcome, error) {
	outcome, err := s.Discard(ctx, selection, checkedArchive{archive, workflows}, func(plan Plan) error {
		for p, err := range plan.Letters {
			if err != nil {
				return err
			}
			workflows.Add(p.Letter)
		}
		tell(workflows.Unfinished(ctx))
		return review(plan)
	})
	if outcome.Done+outcome.Undeleted > 0 {
		tell(workflows.Unfinished(context.WithoutCancel(ctx)))
	}
	return outcome, err
}

type checkedArchive struct {
	Archive
	workflows *Workflows
}

func (a checkedArchive) Write(l Letter) error {
	a.workflows.Add(l)
	return a.Archive.Write(l)
}
