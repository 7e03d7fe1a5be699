package evidence

import (
	"cmp"
	"slices"
)

// Result is how a run of a handler ended.
type Result string

// The results. Pending is that of a message with no run that has ended.
const (
	Pending   Result = "pending"
	Succeeded Result = "succeeded"
	Dropped   Result = "dropped"
	Refused   Result = "refused"
	Retrying  Result = "retrying"
	Failed    Result = "failed"
)

var worstFirst = []Result{Failed, Retrying, Refused, Pending, Dropped, Succeeded}

// Report is a worker's latest word on one message.
type Report struct {
	ID      string `json:"id"`
	Mark    Mark   `json:"mark"`
	Receive int    `json:"receive"`
	Result  Result `json:"result"`
	Cause   string `json:"cause,omitempty"`
	Running bool   `json:"running,omitempty"`

	worker string
}

// Outcome is what became of one dead letter.
type Outcome struct {
	ID     string // that it had as a dead letter
	CopyID string // empty while no worker has seen it
	Result Result
	Cause  string
}

// ledger matches reports to the dead letters that are watched.
type ledger struct {
	marks  []Mark // in the order that they were added
	groups map[Mark]*lookalikes
}

// lookalikes are the dead letters with one mark, and the messages that matched it.
type lookalikes struct {
	letters []string
	reports map[string]Report
}

func (l *ledger) expect(mark Mark, letterID string) {
	if l.groups == nil {
		l.groups = map[Mark]*lookalikes{}
	}
	if l.groups[mark] == nil {
		l.groups[mark], l.marks = &lookalikes{}, append(l.marks, mark)
	}
	l.groups[mark].letters = append(l.groups[mark].letters, letterID)
}

// add takes reports in any order of workers, but each worker's in its own order.
func (l *ledger) add(next Report) {
	group := l.groups[next.Mark]
	if group == nil {
		return
	}
	if group.reports == nil {
		group.reports = map[string]Report{}
	}
	old, known := group.reports[next.ID]
	if known && next.Receive < old.Receive {
		old, next = next, old
	}
	if known && (next.Result == Pending || old.Result == Succeeded) {
		next.Result, next.Cause = old.Result, old.Cause
	}
	group.reports[next.ID] = next
}

// each gives every letter with its report, which is zero if there is none. If
// more messages matched than there are letters, the worst count.
func (l *ledger) each(visit func(letterID string, r Report)) {
	var reports []Report
	for _, mark := range l.marks {
		group := l.groups[mark]
		reports = reports[:0]
		for _, r := range group.reports {
			reports = append(reports, r)
		}
		slices.SortFunc(reports, func(a, b Report) int {
			return cmp.Or(slices.Index(worstFirst, a.Result)-slices.Index(worstFirst, b.Result), cmp.Compare(a.ID, b.ID))
		})
		for i, id := range group.letters {
			var r Report
			if i < len(reports) {
				r = reports[i]
			}
			visit(id, r)
		}
	}
}

// tally takes no handler for running whose worker has gone.
func (l *ledger) tally(alive func(worker string) bool) (t Tally) {
	l.each(func(_ string, r Report) {
		if r.ID == "" {
			return
		}
		t.Seen++
		if r.Running && r.Result != Refused && alive(r.worker) {
			t.Running++
		}
		switch r.Result {
		case Succeeded:
			t.Succeeded++
		case Dropped:
			t.Dropped++
		case Refused:
			t.Refused++
		case Retrying:
			t.Retrying++
		case Failed:
			t.Failed++
		}
	})
	return t
}

func (l *ledger) outcomes() (outcomes []Outcome) {
	l.each(func(letterID string, r Report) {
		outcomes = append(outcomes, Outcome{ID: letterID, CopyID: r.ID, Result: cmp.Or(r.Result, Pending), Cause: r.Cause})
	})
	return outcomes
}
