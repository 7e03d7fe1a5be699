package redrive

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/store/evidence"
	"github.com/sqsward/sqsward/redrive/internal/guard"
)

// maxWatched is how many dead letters are read before the start, to be known by
// the workers. It is well under what SQS can hide at once.
const maxWatched = 50_000

// watchLetters marks the dead letters for the workers to report on. It corrects
// start by what it has read. If it cannot be done, the counts will do.
func (f *follower) watchLetters(ctx context.Context, start *guard.Config) error {
	if f.cfg.Store == nil || f.route.dlq.Redrive != nil { // a look could push them on to the next queue
		return nil
	}
	var boards []*board.Board
	for _, queue := range f.route.destinations {
		boards = append(boards, f.boardOf(queue))
	}
	watch, err := evidence.Open(ctx, boards...)
	if err != nil {
		f.warn("the workers cannot be asked to report, so the verdict will be based on SQS's approximate counts: %v", err)
	}
	if watch == nil {
		return ctx.Err()
	}
	f.watch, f.firstCauses = watch, map[string]string{}
	f.cfg.OnEvent(Event{Kind: EventProgress, Hold: HoldMarking, Progress: Progress{ToMove: f.sample.DLQ, Rate: f.cfg.Rate, Depth: f.sample.DLQ}})
	// What has failed since the plan was made is no test of the fix, though the task may move it too.
	planned := f.route.readAt
	if time.Since(planned) > f.cfg.Settle {
		planned = f.began
	}
	view, err := dlq.Read(ctx, f.client, f.route.dlq, dlq.Options{Store: f.cfg.Store}, dlq.Selection{Limit: maxWatched}, func(l dlq.Letter) error {
		f.route.noteDuplicateRisk(l)
		if !l.FailedAt().After(planned) {
			watch.Expect(evidence.MarkContent([]byte(l.Body), l.ForHandler().Attributes), l.ID)
			f.firstCauses[l.ID] = l.Cause
		}
		return nil
	})
	if err != nil {
		return err
	}
	if len(f.firstCauses) > 0 && view.Read < maxWatched && (!view.Partial || (view.Read >= view.Expected && !f.route.dlq.FIFO())) {
		start.Depth, start.Watched = view.Read, len(f.firstCauses)
	} else {
		start.Watched = max(start.Depth, view.Read)
		f.warn("workers will report on a sample of %d of about %d dead letters, and the rest will be judged by SQS's counts: %s",
			len(f.firstCauses), view.Expected, cmp.Or(view.Reason, "no more were read"))
	}
	return watch.AwaitWorkers(ctx)
}

// messages lists the dead letters that are known to have moved.
func (f *follower) messages(allMoved bool) (messages []Message) {
	canary := map[string]string{}
	for _, c := range f.canary {
		canary[c.ID] = c.CopyID
	}
	for _, o := range f.watch.Outcomes() {
		if copyID := cmp.Or(o.CopyID, canary[o.ID]); copyID != "" || allMoved {
			messages = append(messages, Message{o.ID, f.firstCauses[o.ID], copyID, string(o.Result), o.Cause})
			delete(canary, o.ID)
		}
	}
	for _, c := range f.canary {
		if canary[c.ID] != "" {
			messages = append(messages, Message{c.ID, c.Cause, c.CopyID, c.Outcome, c.NewCause})
		}
	}
	return messages
}

// reportedCauses counts why the messages failed at their latest attempt.
func (f *follower) reportedCauses() map[string]int {
	counts := map[string]int{}
	for _, o := range f.watch.Outcomes() {
		if o.Result == evidence.Failed || o.Result == evidence.Retrying {
			counts[o.Cause]++
		}
	}
	return counts
}

func commonestFirst(counts map[string]int) (causes []Cause) {
	for name, count := range counts {
		causes = append(causes, Cause{name, count})
	}
	slices.SortFunc(causes, func(a, b Cause) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Name, b.Name)) })
	return causes
}
