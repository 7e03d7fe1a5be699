package ops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/store/healing"
	"github.com/sqsward/sqsward/internal/store/history"
	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/redrive"
)

// causeCancelled is that of a job which an operator has cancelled.
const causeCancelled = "cancelled"

// HealGroup is the dead letters of one source queue that failed with one error.
type HealGroup struct {
	ID      string `json:"id"`
	Source  string `json:"source"`
	Cause   string `json:"cause"`
	Key     string `json:"key"`
	Error   string `json:"error"`
	Letters int    `json:"letters"`
	// FailedUnder are the releases of their last failures, and Running is the release now.
	FailedUnder []string `json:"failed_under"`
	Running     string   `json:"running,omitempty"`
	// Send is how many go back if the canary succeeds, and Why says why any others stay.
	Send int    `json:"send"`
	Why  string `json:"why,omitempty"`

	verdict string // why none of it may go; empty if some may
}

// healPlanner decides which letters a heal sends, and keeps the reasons.
type healPlanner struct {
	*Ops
	dlq     queueinfo.Info
	only    []string
	memory  healing.Memory
	sources map[string]healSource
	groups  map[string]*HealGroup
	seen    map[string]bool
	// expected is how many letters there were at first, with those that could not be read.
	expected int
}

func (p *healPlanner) letters() int { return max(p.expected, len(p.seen)) }

// healSource is the release that a queue's workers run, or why none of its letters may go.
type healSource struct{ release, why string }

func (p *healPlanner) selects(ctx context.Context, l redrive.Letter) bool {
	g := p.groupOf(ctx, l)
	why := g.verdict
	switch {
	case why != "":
	case len(l.Releases) == 0:
		why = "it is not known under which release they failed; set the key release, or have the handler report one"
	case slices.Contains(l.Releases, g.Running):
		why = "they failed under release " + g.Running + ", and no worker has seen a later one"
	}
	if !p.seen[l.ID] {
		p.seen[l.ID], g.Letters, g.Why = true, g.Letters+1, cmp.Or(g.Why, why)
		if why == "" {
			g.Send++
		}
		if n := len(l.Releases); n > 0 && !slices.Contains(g.FailedUnder, l.Releases[n-1]) {
			g.FailedUnder = append(g.FailedUnder, l.Releases[n-1])
		}
	}
	return why == ""
}

func (p *healPlanner) groupOf(ctx context.Context, l redrive.Letter) *HealGroup {
	id := healing.Key(l.Source, l.Key)
	if g := p.groups[id]; g != nil {
		return g
	}
	if _, known := p.sources[l.Source]; !known {
		p.sources[l.Source] = p.readSource(ctx, l.Source)
	}
	source := p.sources[l.Source]
	g := &HealGroup{ID: id, Source: l.Source, Cause: l.Cause, Key: l.Key, Error: l.Error, Running: source.release, FailedUnder: []string{}}
	switch {
	case l.Cause == causeCancelled:
		g.verdict = "they were cancelled"
	case p.only != nil && !slices.Contains(p.only, id):
		g.verdict = "they were not chosen"
	case source.why != "":
		g.verdict = source.why
	default:
		g.verdict = p.whyNotAgain(ctx, *g)
	}
	p.groups[id] = g
	return g
}

func (p *healPlanner) readSource(ctx context.Context, name string) healSource {
	if name == "" {
		return healSource{why: "their source queue is not known"}
	}
	fleet, health := p.healthOfWorkers(ctx, p.dlq, name)
	var releases []string
	for _, line := range fleet.Workers {
		if line.HandlerRelease != "" && !slices.Contains(releases, line.HandlerRelease) {
			releases = append(releases, line.HandlerRelease)
		}
	}
	for _, reason := range health.Reasons {
		if reason.State == Paused || reason.State == Blocked || reason.State == BreakerOpen {
			return healSource{why: fmt.Sprintf("%s is not being handled (%s: %s)", name, reason.State, reason.Text)}
		}
	}
	switch {
	case fleet.Err != nil:
		return healSource{why: fmt.Sprintf("the workers of %s cannot be read: %v", name, p.explain(fleet.Err))}
	case len(fleet.Workers) == 0:
		return healSource{why: "no worker of " + name + " is running, so its release is not known"}
	case len(releases) == 0:
		return healSource{why: "the workers of " + name + " know no release: set the key release, or have the handler report one"}
	case len(releases) > 1:
		return healSource{why: "a deployment of " + name + " is under way, with the releases " + strings.Join(releases, " and ")}
	}
	return healSource{release: releases[0]}
}

// whyNotAgain is empty unless a group has had its canary under the running release. A
// canary that had not finished when its heal ended is judged by what the history says now.
func (p *healPlanner) whyNotAgain(ctx context.Context, g HealGroup) string {
	trial := p.memory.Groups[g.ID]
	if trial.Release != g.Running {
		return ""
	}
	verdict := redrive.Verdict(trial.Verdict)
	if entry, _ := history.Get(ctx, p.records.forLetters(ctx), trial.HistoryID); entry != nil {
		judged, _ := judgedAs(entry.Groups, g)
		verdict = cmp.Or(judged.Verdict, verdict)
		if verdict == redrive.Inconclusive && !entry.FollowedUntil.IsZero() && judged.Unfinished()+judged.Retrying > 0 {
			return "those that an earlier heal sent have not finished"
		}
	}
	if verdict == redrive.Bounced {
		return "they were tried under release " + g.Running + " and failed again"
	}
	return ""
}

// describe fills in the groups, the largest first, and gives how many letters may go.
func (p *healPlanner) describe(plan redrive.Plan, result *Healed) int {
	result.Groups = result.Groups[:0]
	var reasons []string
	for _, g := range slices.SortedFunc(maps.Values(p.groups), func(a, b *HealGroup) int { return cmp.Or(b.Letters-a.Letters, cmp.Compare(a.ID, b.ID)) }) {
		row := *g
		if row.Send > 0 && len(plan.Groups) == 0 {
			row.Send, row.Why = 0, "they are behind letters that stay, in their FIFO groups"
		}
		if result.Groups = append(result.Groups, row); row.Why != "" && !slices.Contains(reasons, row.Why) {
			reasons = append(reasons, row.Why)
		}
	}
	sendable := 0
	for _, g := range plan.Groups {
		sendable += g.Letters
	}
	if unread := plan.Depth - sendable; unread > 0 {
		p.expected = len(p.seen) + unread
		reasons = append(reasons, "about "+termtext.Plural(unread, "dead letter")+" could not be read, as when another command holds them")
	}
	if result.Left = p.letters() - sendable; sendable == 0 {
		result.Why = cmp.Or(strings.Join(reasons, "; "), plan.DLQ+" holds nothing to heal")
	}
	return sendable
}

func (p *healPlanner) releases() (releases []string) {
	for _, source := range p.sources {
		if source.release != "" {
			releases = append(releases, source.release)
		}
	}
	slices.Sort(releases)
	return slices.Compact(releases)
}
