package ops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// State is a queue's health in a word or two.
type State string

// The states. Each but Healthy is a reason to look at the queue.
const (
	Blocked     State = "blocked"      // a provider's account needs a person
	Stuck       State = "stuck"        // no success for five minutes while messages wait
	BreakerOpen State = "breaker open" // the handler is failing, but not yet for that long
	DeadLetters State = "dead letters"
	Firing      State = "alarm firing"
	DLQMissing  State = "DLQ is missing"
	Paused      State = "paused"
	NoWorker    State = "no worker"
	Unknown     State = "unknown"
	Limited     State = "limited" // by a configured limit, or by the handler's refusals
	NoDLQ       State = "no DLQ"
	Unwatched   State = "DLQ unwatched" // no alarm with an action would fire on a dead letter
	Healthy     State = "healthy"
)

var worstFirst = []State{Blocked, Stuck, BreakerOpen, DeadLetters, Firing, DLQMissing, Paused, NoWorker, Unknown, Limited, NoDLQ, Unwatched, Healthy}

func (s State) rank() int { return slices.Index(worstFirst, s) }

// Urgent reports whether something is failing now.
func (s State) Urgent() bool { return s.rank() < Paused.rank() }

// Health is the one judgement of a queue, which every front end shows as it is.
type Health struct {
	State    State    `json:"state"`    // the first of Troubles, or Healthy
	Troubles []State  `json:"troubles"` // worst first
	Reasons  []Reason `json:"reasons"`  // at least one for each, in the same order
}

// Reason says why a queue is in a state. Its text names no flag, and may quote a partition or a person.
type Reason struct {
	State State  `json:"state"`
	Text  string `json:"text"`
}

// Has reports whether the queue has that trouble.
func (h Health) Has(s State) bool { return slices.Contains(h.Troubles, s) }

func (h *Health) add(s State, format string, args ...any) {
	h.Reasons = append(h.Reasons, Reason{s, fmt.Sprintf(format, args...)})
}

// partitionsNamed is how many stuck partitions get a reason of their own.
const partitionsNamed = 3

// readHealth adds what the workers say to rows that have been read from AWS, and judges
// each. Its error says why the store told nothing, or not all.
func (o *Ops) readHealth(ctx context.Context, rows []QueueRow) (err error) {
	var boards []*board.Board
	var sources []*QueueRow
	store := o.records.forReading(ctx, Hooks{})
	if store == nil {
		err = errNoPauses
	}
	missing := o.records.misplaced()
	for i, row := range rows {
		o.noteUnread(row.Unread, "board", missing)
		if store != nil && row.Source != nil {
			boards = append(boards, board.Of(store, row.Source.info))
			sources = append(sources, &rows[i])
		}
	}
	ctx, cancel := context.WithTimeout(ctx, statusExtrasTimeout)
	defer cancel()
	for i, fleet := range board.Fleets(ctx, boards...) {
		row := sources[i]
		row.Paused, row.hadWorkers, err = fleet.Pause != nil, fleet.Used, cmp.Or(err, fleet.Err)
		o.noteUnread(row.Unread, "board", fleet.Err)
		if row.Paused || len(fleet.Workers) > 0 {
			row.Fleet = new(withoutJobs(fleet))
		}
	}
	for i := range rows {
		rows[i].judge()
	}
	return err
}

func (r *QueueRow) judge() {
	r.Health = Health{State: Healthy, Troubles: []State{}, Reasons: []Reason{}}
	r.judgeQueues()
	if r.Fleet != nil {
		r.judgeFleet(*r.Fleet)
	}
	if r.Source != nil && r.Unread["board"] == "" && (r.Fleet == nil || len(r.Fleet.Workers) == 0) {
		r.judgeSilence(*r.Source)
	}
	slices.SortStableFunc(r.Reasons, func(x, y Reason) int { return x.State.rank() - y.State.rank() })
	for _, reason := range r.Reasons {
		r.Troubles = slices.Compact(append(r.Troubles, reason.State))
		r.State = r.Troubles[0]
	}
}

func (r *QueueRow) judgeQueues() {
	parts := map[string]string{"queue": "the queue", "dlq": "the DLQ", "alarms": "the alarms", "mute_rules": "the alarms' mute rules", "move_task": "the move tasks", "board": "the store"}
	for _, part := range slices.Sorted(maps.Keys(r.Unread)) {
		if part == "dlq" && r.dlqMissing {
			r.add(DLQMissing, "%s", r.Unread[part])
		} else {
			r.add(Unknown, "%s could not be read: %s", parts[part], r.Unread[part])
		}
	}
	if n := r.deadLetters(); n > 0 {
		r.add(DeadLetters, "%s holds %s", r.DLQName, termtext.Plural(n, "message"))
	}
	for _, alarm := range r.Alarms {
		if alarm.Firing() {
			r.add(Firing, "%s", alarm.Name)
		}
	}
	switch {
	case r.FedBy != "":
		r.add(NoDLQ, "%s is a dead-letter queue", r.Name)
	case r.Source != nil && r.MaxReceives == 0:
		r.add(NoDLQ, "there is no redrive policy, so a failing message repeats until it expires")
	}
	if r.DLQName != "" && !r.Watched && r.Unread["alarms"] == "" {
		r.add(Unwatched, "no alarm would tell anyone of a dead letter in %s", r.DLQName)
	}
}

func (h *Health) judgeFleet(fleet Fleet) {
	if fleet.Pause != nil {
		h.add(Paused, "%s", describePause(fleet.Pause))
	}
	h.judgeStuck(fleet.Stuck)
	var open, limit, concurrency int
	var causes []string
	for _, line := range fleet.Workers {
		limit, concurrency = limit+line.Limit, concurrency+line.Concurrency
		if line.Breaker == "open" || line.Breaker == "half-open" {
			open++
			if line.BreakerCause != "" && !slices.Contains(causes, line.BreakerCause) {
				causes = append(causes, line.BreakerCause)
			}
		}
	}
	if open > 0 {
		text := fmt.Sprintf("the handler is failing on %d of %s", open, termtext.Plural(len(fleet.Workers), "worker"))
		if len(causes) > 0 {
			text += " (" + strings.Join(causes, ", ") + ")"
		}
		h.add(BreakerOpen, "%s", text)
	} else if limit < concurrency {
		h.add(Limited, "the handler has refused calls or timed out, so the workers run at most %d jobs of %d", limit, concurrency)
	}
	for _, wait := range board.ByReason(fleet.Waits) {
		switch {
		case wait.Reason == board.WaitLimit || wait.Reason == board.WaitRefused:
			h.add(Limited, "%s", DescribeWait(wait))
		case wait.Reason == board.WaitBreaker && open == 0:
			h.add(BreakerOpen, "%s", DescribeWait(wait))
		}
	}
}

func (h *Health) judgeStuck(all []board.Stuck) {
	counts := map[State]int{}
	for _, s := range all {
		state, what, advice := Stuck, "the handler", ""
		if s.Partition != "" {
			what = "partition " + s.Partition
		}
		if s.Advice != "" {
			state, advice = Blocked, "; "+s.Advice
		}
		if counts[state]++; counts[state] <= partitionsNamed {
			h.add(state, "%s has had no success since %s (%s), with %s in the workers' hands%s", what, clockTime(s.Since), s.Cause, termtext.Plural(s.Waiting, "message"), advice)
		}
	}
	for state, n := range counts {
		if n > partitionsNamed {
			h.add(state, "and %s", termtext.Plural(n-partitionsNamed, "more partition"))
		}
	}
}

// judgeSilence is for a queue of which no worker reports. An empty one needs none.
func (r *QueueRow) judgeSilence(source QueueFigures) {
	switch {
	case r.FedBy != "":
	case source.Visible > 0 && r.hadWorkers:
		r.add(NoWorker, "the backlog is %s, and the workers that used this store have stopped", termtext.Count(source.Visible))
	case source.InFlight > 0:
		r.add(Unknown, "%s in flight with a consumer that does not report to this store", termtext.Plural(source.InFlight, "message"))
	case source.Visible > 0:
		r.add(NoWorker, "the backlog is %s, with none in flight, and no worker reports to this store", termtext.Count(source.Visible))
	}
}

var waitsFor = map[string]string{
	board.WaitSlot:    "for a free slot",
	board.WaitRetry:   "for a retry",
	board.WaitRefused: "after a refusal by the handler",
	board.WaitBreaker: "for the handler to recover",
	board.WaitBlocked: "for a provider's account to be mended",
	board.WaitLimit:   "for a limit",
	board.WaitOrder:   "behind an earlier message of a FIFO group",
	board.WaitKey:     "for an idempotency key",
	board.WaitPaused:  "for the pause to end",
}

// DescribeWait says how many messages wait, why and until when.
func DescribeWait(w board.Wait) string {
	text := termtext.Plural(w.Count, "message") + " waiting " + cmp.Or(waitsFor[w.Reason], "for "+w.Reason)
	if !w.Until.IsZero() {
		text += ", the first until " + clockTime(w.Until)
	}
	return text
}

// clockTime is no age, so that an unchanged state reads the same.
func clockTime(t time.Time) string { return t.Local().Format("Jan 2 15:04:05 MST") }

// sortRows puts the worst first.
func sortRows(rows []QueueRow) {
	slices.SortFunc(rows, func(x, y QueueRow) int {
		return cmp.Or(x.State.rank()-y.State.rank(), y.deadLetters()-x.deadLetters(), strings.Compare(x.Name, y.Name))
	})
}
