package evidence

import (
	"fmt"
	"strings"
)

// Verdict is what the evidence says of a group, or of a whole redrive or replay.
type Verdict string

// The verdicts.
const (
	Healthy      Verdict = "healthy"
	Bounced      Verdict = "bounced"
	Inconclusive Verdict = "inconclusive"
)

// Tally counts the messages that were sent by their latest result.
type Tally struct {
	Sent      int `json:"sent"`
	Succeeded int `json:"succeeded"`
	Dropped   int `json:"dropped,omitempty"` // by a rule of the user's
	Failed    int `json:"failed"`            // for good
	Retrying  int `json:"retrying"`          // failed again, and will be tried again
	Refused   int `json:"refused,omitempty"` // told "not now", which says nothing against the message
	Pending   int `json:"pending"`           // on their first run
	Unknown   int `json:"unknown"`           // no worker has reported on them
}

// Count adds a message that was sent.
func (t *Tally) Count(r Result) {
	t.Sent++
	switch r {
	case Succeeded:
		t.Succeeded++
	case Dropped:
		t.Dropped++
	case Failed:
		t.Failed++
	case Retrying:
		t.Retrying++
	case Refused:
		t.Refused++
	case Pending:
		t.Pending++
	default:
		t.Unknown++
	}
}

// Add counts other messages too.
func (t *Tally) Add(o Tally) {
	*t = Tally{t.Sent + o.Sent, t.Succeeded + o.Succeeded, t.Dropped + o.Dropped, t.Failed + o.Failed,
		t.Retrying + o.Retrying, t.Refused + o.Refused, t.Pending + o.Pending, t.Unknown + o.Unknown}
}

// Failing is how many failed at their latest attempt.
func (t Tally) Failing() int { return t.Failed + t.Retrying }

// Consumed is how many left their queue as they should.
func (t Tally) Consumed() int { return t.Succeeded + t.Dropped }

// Unfinished is how many have been seen neither to fail nor to be consumed.
func (t Tally) Unfinished() int { return t.Refused + t.Pending + t.Unknown }

// DescribeFailures says how many failed again, and what has become of them.
func (t Tally) DescribeFailures() string {
	text := fmt.Sprintf("%d of the %d sent failed again", t.Failing(), t.Sent)
	if t.Retrying > 0 {
		text += fmt.Sprintf(", and %d of those are still being retried", t.Retrying)
	}
	return text
}

// Group is the dead letters of one source queue that failed with one error. It
// is the unit of judgement: a large one that is fixed cannot hide a small one that is not.
type Group struct {
	Source string `json:"source"`
	Cause  string `json:"cause"`
	Key    string `json:"key,omitempty"` // of the error group; empty for several together
	// Error is the name of the error group. It can quote a message, so it is never stored.
	Error   string `json:"error,omitempty"`
	Letters int    `json:"letters"`
	Tally
	Verdict Verdict `json:"verdict,omitempty"`
	Reason  string  `json:"reason,omitempty"` // for people; the wording may change
	Next    string  `json:"next,omitempty"`   // what to do; empty if nothing
	// Watch names the reports on its messages, if some may be yet to come.
	Watch string `json:"watch,omitempty"`
}

// Left is how many of its dead letters were not sent.
func (g Group) Left() int { return max(0, g.Letters-g.Sent) }

// Running is how many have yet to finish. In a healthy group, those on which no worker reported have gone.
func (g Group) Running() int {
	if g.Verdict == Healthy {
		return g.Unfinished() - g.Unknown
	}
	return g.Unfinished()
}

// Name tells the group from the others, without its error's text.
func (g Group) Name() string { return strings.TrimSpace(g.Source + " " + g.Cause + " " + g.Key) }

const (
	// Advice is what to do about a group that failed again.
	Advice = "fix the handler for this error, and send these back again"
	// ConsumedUnreported is why messages are called healthy on which no worker reported.
	ConsumedUnreported = "the messages were consumed, and no more came back than is tolerated"
)

// Rejudge gives the verdict of a group whose messages have gone on since the last.
func (g *Group) Rejudge(tolerance float64) {
	allowed := tolerance * float64(g.Sent)
	switch {
	case float64(g.Failing()) > allowed, g.Verdict == Bounced && g.Left() > 0 && g.Failed > 0:
		g.Verdict, g.Reason, g.Next = Bounced, g.DescribeFailures(), Advice
	case float64(g.Sent-g.Consumed()) > allowed:
		if g.Verdict == Bounced || g.Unknown == 0 { // or else the counts have spoken for the unknown
			g.Verdict, g.Reason, g.Next = Inconclusive, fmt.Sprintf("%d of the %d sent have not finished", g.Unfinished()+g.Retrying, g.Sent), "look again later"
		}
	case g.Left() > 0:
		g.Verdict, g.Reason, g.Next = Inconclusive, fmt.Sprintf("the %d sent succeeded in the end, but %d were left", g.Sent, g.Left()), "send the rest back"
	default:
		g.Verdict, g.Reason, g.Next = Healthy, g.DescribeSuccess(), ""
	}
}

// DescribeSuccess says how many succeeded, of messages that did well enough.
func (t Tally) DescribeSuccess() string {
	text := fmt.Sprintf("workers report that %d of the %d succeeded", t.Succeeded, t.Sent)
	if t.Dropped > 0 {
		text += fmt.Sprintf(" and that a rule dropped %d", t.Dropped)
	}
	if t.Consumed() < t.Sent {
		text += ", which is within the tolerance"
	}
	return text
}

// Overall is the worst verdict of some groups, with its reason and their sum.
func Overall(groups []Group) (verdict Verdict, reason string, sum Tally) {
	by := map[Verdict][]Group{}
	for _, g := range groups {
		sum.Add(g.Tally)
		by[g.Verdict] = append(by[g.Verdict], g)
	}
	for _, verdict := range []Verdict{Bounced, Inconclusive} {
		switch worst := by[verdict]; {
		case len(worst) == 0:
		case len(groups) == 1:
			return verdict, worst[0].Reason, sum
		default:
			return verdict, fmt.Sprintf("%d of the %d groups did not succeed; in %s, %s", len(groups)-len(by[Healthy]), len(groups), worst[0].Name(), worst[0].Reason), sum
		}
	}
	if sum.Unknown > 0 {
		return Healthy, ConsumedUnreported, sum
	}
	return Healthy, sum.DescribeSuccess(), sum
}
