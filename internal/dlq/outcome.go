package dlq

import "sync"

const maxProblems = 20

// Outcome says what became of the letters that were selected.
type Outcome struct {
	Selected int `json:"selected"`
	Done     int `json:"done"`
	// Undeleted letters were copied or archived, and are still in the queue as well.
	Undeleted int `json:"undeleted"`
	// MaybeDuplicated letters may have been sent twice, because SQS's answer was lost.
	MaybeDuplicated int            `json:"maybe_duplicated,omitempty"`
	Destinations    map[string]int `json:"destinations,omitempty"` // copies sent, by queue name
	Problems        []Problem      `json:"problems,omitempty"`     // the first twenty
}

// Problem is why one letter was not dealt with.
type Problem struct {
	ID     string `json:"id"`
	Reason string `json:"reason"`
	Err    error  `json:"-"` // the same, with any hint
}

// Left is the number of selected letters that were not touched.
func (o Outcome) Left() int { return o.Selected - o.Done - o.Undeleted }

// tally is an Outcome that several goroutines add to.
type tally struct {
	mu sync.Mutex
	Outcome
	progress Progress
}

func (t *tally) problem(id string, err error) {
	if len(t.Problems) < maxProblems {
		t.Problems = append(t.Problems, Problem{ID: id, Reason: err.Error(), Err: err})
	}
}

// sent notes deliveries, and calls each for those that SQS accepted.
func (t *tally) sent(deliveries []delivery, each func(delivery)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, d := range deliveries {
		if d.maybeTwice {
			t.MaybeDuplicated++
		}
		if d.err != nil {
			t.problem(d.ID, d.err)
			continue
		}
		if t.Destinations == nil {
			t.Destinations = map[string]int{}
		}
		t.Destinations[d.To.Name]++
		each(d)
	}
}

// finished notes the last step for these letters, and which of them it failed for.
func (t *tally) finished(stage Stage, ids []string, undeleted map[int]error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Done += len(ids) - len(undeleted)
	t.Undeleted += len(undeleted)
	for i, err := range undeleted {
		t.problem(ids[i], err)
	}
	t.progress.report(stage, t.Done+t.Undeleted, t.Selected)
}

// reportInTurn is for progress that is reported while letters are being sent.
func (t *tally) reportInTurn(stage Stage, done, total int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.progress.report(stage, done, total)
}
