package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/history"
)

// Sending is where messages are sent, and how fast.
type Sending struct {
	To   string  // a name, URL or ARN; empty for the use case's default
	Rate float64 // messages a second; zero is no limit
}

func (s Sending) checkRate() error {
	if s.Rate < 0 || math.IsNaN(s.Rate) || math.IsInf(s.Rate, 0) {
		return problem.Hintf(problem.FixField, "rate must be a number of messages a second, or 0 for no limit")
	}
	return nil
}

// destination is the zero Queue if none is named.
func (s Sending) destination(ctx context.Context, from *target.Queue) (dlq.Queue, error) {
	if err := s.checkRate(); err != nil || s.To == "" {
		return dlq.Queue{}, err
	}
	address, err := queueinfo.Parse(s.To)
	if err != nil {
		return dlq.Queue{}, problem.Hintf(problem.FixField, "to: %w", err)
	}
	if cmp.Or(address.Region, from.AWS.Region) != from.AWS.Region {
		err := fmt.Errorf("to names a queue in %s, but the dead letters are in %s", address.Region, from.AWS.Region)
		return dlq.Queue{}, &problem.Error{Kind: problem.Refused, Hint: problem.ImportInRegion, Err: err, Subject: address.Region}
	}
	url, err := from.URLOf(ctx, s.To)
	return dlq.Queue{Name: address.Name, URL: url}, err
}

// ReplayRequest asks for dead letters to be sent back, by default each to its own source.
type ReplayRequest struct {
	Reading
	Sending
	Edit   string        // a jq expression that changes each body
	Settle time.Duration // how long to watch for copies that fail again
	DryRun bool          // end after the review
	// Canary is how many of each group go first. Its others follow only if those succeed.
	Canary int
	// Tolerance is the share of copies that may fail without stopping the rest.
	// Zero means 0.1, and a negative value tolerates none.
	Tolerance float64
	Archive   string // the file for the originals of what is edited or goes to a function; by default one in the state directory
	EditNote  string // what the history says of an Editor
	// Workflows is RestartWorkflows or ResumeWorkflows. Without it, a letter whose workflow is half finished is not edited.
	Workflows string
	Reason    string
}

// Replayed is the result of a replay.
type Replayed struct {
	DryRun bool `json:"dry_run"`
	dlq.View
	dlq.Replayed
	Archive   string `json:"archive,omitempty"` // holds the originals
	HistoryID string `json:"history_id,omitempty"`
}

// Replay sends copies of the selected dead letters, and deletes those whose
// copies were accepted. The editor may be nil. The result is valid whatever the error.
func (o *Ops) Replay(ctx context.Context, r ReplayRequest, h Hooks, editor Editor) (Replayed, error) {
	result := Replayed{DryRun: r.DryRun}
	t, err := o.triage(ctx, r.Reading, h)
	if err != nil {
		return result, err
	}
	t.awaitCounts = true
	replay, queue, err := t.newReplay(ctx, r, editor)
	if err != nil {
		return result, err
	}
	if err := o.refuseDuringRedrive(ctx, queue); err != nil {
		return result, err
	}
	if replay.Edit != nil || r.To != "" {
		t.selection.Check = queue.refusingOtherSources(r.Selection)
	}
	if replay.Selection = t.selection; r.Workflows == RestartWorkflows {
		replay.BeforeSend = t.restarter(r)
	}
	originals, err := o.newOriginals(r.Archive, queue.Name)
	if err != nil {
		return result, err
	}
	record := o.newRecording(h, queue.via, queue.Address, history.Entry{
		Kind: history.Replay, Reason: r.Reason, Selection: r.describe(), Edit: cmp.Or(r.Edit, r.EditNote), Tolerance: toleranceOf(r.Tolerance),
	})
	t.Progress, replay.Originals = record.counting(t.Progress), originals
	replay.Review = func(plan dlq.Plan) error { return t.reviewAndRecord(ctx, Plan{Plan: plan}, r.DryRun, record) }
	result.View, err = t.scan(ctx, queue, func(ctx context.Context, scan *dlq.Scan) (err error) {
		result.Replayed, err = scan.Replay(ctx, replay)
		return err
	})
	var closeErr error
	result.Archive, closeErr = originals.close(result.Messages)
	record.concern(slices.Collect(maps.Keys(result.Destinations))...)
	record.countReplay(result)
	result.HistoryID = record.end(ctx, err, result.Messages)
	return result, errors.Join(err, closeErr)
}

// newReplay checks a request and finds its queues. It receives no message.
func (t *triage) newReplay(ctx context.Context, r ReplayRequest, editor Editor) (replay dlq.Replay, queue deadLetters, err error) {
	replay = dlq.Replay{Selection: t.selection, Rate: r.Rate, Settle: r.Settle}
	replay.Guard = &dlq.Guard{Canary: r.Canary, Tolerance: toleranceOf(r.Tolerance)}
	if replay.Edit, err = t.editorFor(r, editor); err != nil {
		return replay, queue, err
	}
	if queue, err = t.oneDLQ(ctx); err != nil {
		return replay, queue, err
	}
	if err := r.aim(ctx, &replay, queue.via); err != nil {
		return replay, queue, err
	}
	if r.Canary < 0 || (r.Canary > 0 && replay.Function != nil) {
		return replay, queue, problem.Hintf(problem.FixField, "canary takes a number of messages, and works only when replaying to a queue; to try a few on a Lambda function, set a limit")
	}
	if target.AddressOf(replay.To.URL).Same(queue.Address) {
		return replay, queue, problem.Hintf(problem.OtherDestination, "%s cannot be replayed into itself", queue.Name)
	}
	if queue.via.Address.Name != "" {
		replay.Source.Name = queue.via.Address.Name
		replay.Source.URL, err = queue.via.SourceURL(ctx)
	}
	return replay, queue, err
}

// DefaultReplayRate is in messages a second.
const DefaultReplayRate = 50

// DefaultSettle is how long a replay watches for copies that fail again. A
// canary waits longer, as the rest depend on what it shows.
func DefaultSettle(canary int) time.Duration {
	if canary > 0 {
		return time.Minute
	}
	return 3 * time.Second
}

func (r *recording) countReplay(result Replayed) {
	r.count(result.Outcome, result.Partial)
	r.To, r.File = strings.Join(slices.Sorted(maps.Keys(result.Destinations)), ", "), result.Archive
	r.Basis, r.Detail, r.Incomplete = result.Basis, result.Stopped, r.Outcome == history.Partial
	r.Judged(result.Groups, result.Messages)
	if r.Outcome = r.OutcomeOfReplay(result.Reported && !r.FollowedUntil.IsZero()); result.Stopped != "" {
		r.Outcome = history.Stopped
	}
}
