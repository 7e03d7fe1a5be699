package evidence

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	smithytime "github.com/aws/smithy-go/time"

	"github.com/sqsward/sqsward/internal/store/board"
)

const (
	// ReadInterval is how often a watch writes new marks and reads new reports.
	ReadInterval = 500 * time.Millisecond
	// Linger is how long workers go on reporting after a command has ended. It
	// outlasts the default of retry.max_wait.
	Linger = 25 * time.Hour
	// watchLease is how long they go on reporting to a process that was killed.
	watchLease   = 2 * time.Minute
	joinPatience = board.OrdersInterval + 2*time.Second
	callTimeout  = 5 * time.Second
	endName      = "end"
)

// Watch is the operator's side, for one queue. It is safe for concurrent use, and must be closed.
type Watch struct {
	ID     string
	board  *board.Board
	live   int // workers at the start
	opened time.Time

	// Stop ends the reading, so that Take can give the last of what was read.
	Stop func()
	// These belong to the goroutine that reads.
	trail               trail
	renewedAt, ordersAt time.Time
	nextMarks           int

	mu      sync.Mutex
	marks   []Mark   // yet to be stored
	reports []Report // yet to be taken
	workers map[string]reporting
	paused  bool
	trouble error
}

type reporting struct {
	heardAt       time.Time
	blocked, left bool
}

// Fleet is the workers that have joined a watch and are alive.
type Fleet struct {
	Alive  map[string]bool
	Taking bool // one of them is taking messages
	Paused bool // an operator has paused the queue
}

// trail is how far the pages of a watch's workers have been read.
type trail struct {
	Version int            `json:"version"`
	Next    map[string]int `json:"next"`
}

// read visits the pages that follow.
func (t *trail) read(ctx context.Context, place *board.Board, visit func(worker string, page reportsPage)) error {
	lists, err := board.Read[joinedList](ctx, place, joinedName)
	for workers := lists[joinedName].Workers; len(workers) > 0 && err == nil; {
		names := make([]string, len(workers))
		for i, worker := range workers {
			names[i] = pageName(worker, t.Next[worker])
		}
		var pages map[string]reportsPage
		pages, err = board.Read[reportsPage](ctx, place, names...)
		workers = slices.DeleteFunc(workers, func(worker string) bool {
			page, found := pages[pageName(worker, t.Next[worker])]
			if found {
				t.Next[worker]++
				visit(worker, page)
			}
			return !found
		})
	}
	return err
}

// Open asks the workers of a queue for reports, including those that start later.
func Open(ctx context.Context, b *board.Board) (*Watch, error) {
	w := &Watch{
		ID: b.NewWatchID(), board: b, opened: time.Now(),
		trail: trail{formatVersion, map[string]int{}}, workers: map[string]reporting{},
	}
	calls, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	fleet, _ := b.Fleet(calls) // a store that fails does so again
	if err := w.visitOrders(calls); err != nil {
		return nil, err
	}
	w.live, w.Stop = len(fleet.Workers), board.Every(ctx, ReadInterval, w.exchange)
	return w, nil
}

// AwaitWorkers returns when the workers have joined, or should have. What they
// handle before that is never reported.
func (w *Watch) AwaitWorkers(ctx context.Context) error {
	for len(w.Fleet().Alive) < w.live && time.Since(w.opened) < joinPatience {
		if err := smithytime.SleepWithContext(ctx, ReadInterval/5); err != nil {
			return err
		}
	}
	return nil
}

// Expect watches for a message. It may follow the message by a few seconds.
func (w *Watch) Expect(mark Mark) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.marks = append(w.marks, mark)
}

// Take gives the reports that have come since the last call.
func (w *Watch) Take() (reports []Report) {
	w.mu.Lock()
	defer w.mu.Unlock()
	reports, w.reports = w.reports, nil
	return reports
}

// Fleet goes by the workers' latest pages.
func (w *Watch) Fleet() Fleet {
	w.mu.Lock()
	defer w.mu.Unlock()
	fleet := Fleet{Alive: map[string]bool{}, Paused: w.paused}
	for id, worker := range w.workers {
		if !worker.left && time.Since(worker.heardAt) < 3*heartbeat {
			fleet.Alive[id], fleet.Taking = true, fleet.Taking || !worker.blocked
		}
	}
	return fleet
}

// Err is why the latest exchange with the store failed.
func (w *Watch) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.trouble
}

// Close ends a watch that has stopped. If it lingers, the workers go on reporting, for Late.
func (w *Watch) Close(ctx context.Context, linger bool) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*callTimeout)
	defer cancel()
	if !linger {
		_ = w.board.SetWatch(ctx, w.ID, time.Time{}) // failing that, it lapses
		return nil
	}
	if err := w.publishMarks(ctx, true); err != nil {
		return err
	}
	if _, err := board.Create(ctx, placeOf(w.board, w.ID), endName, reportLife, w.trail); err != nil {
		return err
	}
	return w.board.SetWatch(ctx, w.ID, w.board.Now().Add(Linger))
}

// Late gives the reports that came after a watch was closed. Any board of the store will do.
func Late(ctx context.Context, b *board.Board, watchID string) (*Ledger, error) {
	ends, err := board.Read[trail](ctx, placeOf(b, watchID), endName)
	if len(ends) == 0 {
		return nil, err
	}
	var ledger *Ledger
	rest := trail{Next: map[string]int{}}
	maps.Copy(rest.Next, ends[endName].Next)
	err = rest.read(ctx, placeOf(b, watchID), func(_ string, page reportsPage) {
		for _, report := range page.Reports {
			if ledger == nil {
				ledger = &Ledger{}
			}
			ledger.Add(report)
		}
	})
	return ledger, err
}

func (w *Watch) exchange(ctx context.Context) {
	calls, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := errors.Join(w.visitOrders(calls), w.publishMarks(calls, false), w.trail.read(calls, placeOf(w.board, w.ID), w.hear))
	w.mu.Lock()
	defer w.mu.Unlock()
	if ctx.Err() == nil {
		w.trouble = err
	}
}

// visitOrders keeps the watch on the board, and learns of a pause.
func (w *Watch) visitOrders(ctx context.Context) error {
	if time.Since(w.ordersAt) < board.OrdersInterval {
		return nil
	}
	orders, err := w.board.Orders(ctx)
	if err != nil {
		return err
	}
	if orders.Watches[w.ID].IsZero() || time.Since(w.renewedAt) >= watchLease/4 {
		if err := w.board.SetWatch(ctx, w.ID, w.board.Now().Add(watchLease)); err != nil {
			return err
		}
		w.renewedAt = time.Now()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ordersAt, w.paused = time.Now(), orders.Pause != nil
	return nil
}

func (w *Watch) publishMarks(ctx context.Context, last bool) error {
	for {
		w.mu.Lock()
		page := marksPage{formatVersion, w.marks[:min(len(w.marks), marksPerPage)], last && len(w.marks) <= marksPerPage}
		w.mu.Unlock()
		if len(page.Marks) == 0 && !last {
			return nil
		}
		stored, err := board.Create(ctx, placeOf(w.board, w.ID), pageName("marks", w.nextMarks), marksLife, page)
		if err != nil {
			return err
		}
		w.nextMarks++
		if !stored { // the answer to an earlier write was lost, and it may have held fewer
			continue
		}
		w.mu.Lock()
		w.marks = w.marks[len(page.Marks):]
		w.mu.Unlock()
		if page.Last {
			return nil
		}
	}
}

func (w *Watch) hear(worker string, page reportsPage) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.workers[worker] = reporting{time.Now(), page.Blocked, page.Left}
	for _, report := range page.Reports {
		report.Worker = worker
		w.reports = append(w.reports, report)
	}
}
