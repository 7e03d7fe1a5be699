package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/store/healing"
	"github.com/sqsward/sqsward/internal/store/history"
	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/redrive"
)

// HealCanary is the most letters of a group that a heal sends before it has seen them succeed.
const HealCanary = 5

// HealRequest asks for the dead letters to be sent back that the running release may have fixed.
type HealRequest struct {
	Rate   int           // messages a second; zero means 10
	Settle time.Duration // as for a redrive; zero means a minute
	// Whole heals the letters of every source, even though a source queue is named.
	Whole bool
	// Only, if it is not nil, leaves every group whose ID is not in it.
	Only []string
	// Archive is a file to append to, or an s3:// prefix, for the letters that will soon expire.
	Archive string
	Reason  string
	DryRun  bool
}

// Healed is the plan of a heal, and what came of it.
type Healed struct {
	DryRun bool        `json:"dry_run"`
	DLQ    string      `json:"dlq"`
	Groups []HealGroup `json:"groups"`
	// Why says why nothing was sent, or would be. It is empty if something was.
	Why string `json:"why,omitempty"`
	// Redrive has the verdict of each group that was tried. It is nil if none was.
	Redrive *redrive.Result `json:"redrive,omitempty"`
	Sent    int             `json:"sent"`
	// Left is how many were not sent, or failed again.
	Left      int    `json:"left"`
	Archived  int    `json:"archived,omitempty"`
	Archive   string `json:"archive,omitempty"` // the file or the object that was written
	HistoryID string `json:"history_id,omitempty"`

	busy bool // another command kept it from reading the letters
}

// Trouble is the error of a heal that has left letters, or else nil.
func (h Healed) Trouble() error {
	switch {
	case h.busy:
		return problem.Troublef("%s", h.Why)
	case h.Left > 0:
		return problem.Troublef("%s left in %s", termtext.Plural(h.Left, "dead letter"), h.DLQ)
	case h.Redrive != nil && h.Redrive.Trouble:
		return problem.Troublef("the heal ended %s", h.Redrive.Verdict)
	}
	return nil
}

// Heal sends a canary of each group that failed under an earlier release than the
// one now running, and the rest of those whose canary succeeds. A group that fails
// is left until the next release. The listener is that of Redrive, and show, which
// sees the plan before any question, may be nil too. The result is valid whatever the error.
func (o *Ops) Heal(ctx context.Context, r HealRequest, h Hooks, show func(Healed), listen func(redrive.Event)) (result Healed, err error) {
	result = Healed{DryRun: r.DryRun, Groups: []HealGroup{}}
	if err := cmp.Or(o.records.needStore("what a heal goes by"), checkHealArchive(r.Archive)); err != nil {
		return result, err
	}
	planner := &healPlanner{Ops: o, only: r.Only, sources: map[string]healSource{}, groups: map[string]*HealGroup{}, seen: map[string]bool{}}
	cfg := redrive.Config{Rate: r.Rate, Settle: r.Settle, Canary: HealCanary, Select: func(l redrive.Letter) bool { return planner.selects(ctx, l) }}
	moves, err := o.Redrive(ctx, RedriveRequest{Config: cfg, Whole: r.Whole, Reason: r.Reason, DryRun: r.DryRun}, h, listen)
	if err != nil {
		return result, err
	}
	result.DLQ, planner.dlq = moves.dlq.Name, moves.dlq.Info
	b := o.boardOf(ctx, planner.dlq)
	if b == nil {
		return result, errors.New("there is no store, so nothing is known of releases. " + o.WhyNoRecords())
	}
	end, err := planner.recall(ctx, b, r.DryRun)
	if err == nil {
		defer func() { err = errors.Join(err, end(result)) }()
		err = moves.heal(ctx, planner, &result, show)
	}
	if result.busy = errors.Is(err, healing.ErrBusy) || isRedriveRunning(err); result.busy {
		result.Why = err.Error()
		return result, nil
	}
	if r.Archive != "" && ctx.Err() == nil {
		err = errors.Join(err, moves.archiveExpiring(ctx, b, r.Archive, &result))
	}
	return result, err
}

// recall reads the memory, and unless in a dry run keeps other heals out until end.
func (p *healPlanner) recall(ctx context.Context, b *board.Board, dryRun bool) (end func(Healed) error, err error) {
	if dryRun {
		p.memory, err = healing.Read(ctx, b)
		return func(Healed) error { return nil }, err
	}
	turn, err := healing.Begin(ctx, b)
	if err != nil {
		return nil, err
	}
	p.memory = turn.Memory
	return func(result Healed) error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), messagesTimeout)
		defer cancel()
		if err := turn.End(ctx, p.trials(result)); err != nil {
			return fmt.Errorf("what this heal tried was not stored, so the next will send another canary: %w", err)
		}
		return nil
	}, nil
}

func (r *Redrive) heal(ctx context.Context, planner *healPlanner, result *Healed, show func(Healed)) (err error) {
	if r.plan, err = r.Check(ctx); err != nil {
		return err
	}
	r.plan.Depth = planner.describe(r.plan, result)
	if show != nil {
		show(*result)
	}
	if r.plan.Depth == 0 || r.request.DryRun {
		return nil
	}
	if err := r.hooks.confirm(ctx, fmt.Sprintf("Send a canary of %d, and up to %s in all?", r.plan.Canary, termtext.Plural(r.plan.Depth, "message"))); err != nil {
		return err
	}
	moved, err := r.recorded(ctx, history.Heal, "failed before release "+strings.Join(planner.releases(), ", "), r.Redrive.Run)
	if moved.Verdict == "" {
		return err
	}
	planner.describe(r.plan, result) // a FIFO queue shows more as its letters go
	result.Redrive, result.Sent, result.HistoryID, result.Why = &moved, moved.Moved, r.HistoryID, ""
	result.Left = max(0, planner.letters()-moved.Moved) + moved.CameBack + moved.Retrying
	return err
}

// trials is what the memory should keep of a heal.
func (p *healPlanner) trials(result Healed) map[string]healing.Trial {
	trials := map[string]healing.Trial{}
	for _, g := range result.Groups {
		if result.Redrive == nil || g.Send == 0 {
			continue
		}
		judged, found := judgedAs(result.Redrive.Groups, g)
		if !found || judged.Sent == 0 {
			continue
		}
		trial := p.memory.Groups[g.ID]
		trial.Release, trial.At, trial.Verdict, trial.HistoryID = g.Running, time.Now().UTC(), string(judged.Verdict), result.HistoryID
		if judged.Verdict == redrive.Healthy {
			trial.HealedUnder, trial.HealedAt = trial.Release, trial.At
		}
		trials[g.ID] = trial
	}
	return trials
}

// judgedAs finds a group among those of a guard, which judges the smallest of many together.
func judgedAs(groups []redrive.Group, g HealGroup) (redrive.Group, bool) {
	for _, key := range []string{g.Key, ""} {
		if i := slices.IndexFunc(groups, func(j redrive.Group) bool { return j.Source == g.Source && j.Key == key }); i >= 0 {
			return groups[i], true
		}
	}
	return redrive.Group{}, false
}
