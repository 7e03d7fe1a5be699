package evidence

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"time"

	smithytime "github.com/aws/smithy-go/time"

	"github.com/sqsward/sqsward/internal/store/board"
)

const (
	// ReadInterval is how often a watch writes new marks and reads new reports.
	ReadInterval = 500 * time.Millisecond
	// watchLease is how long workers go on reporting to a process that was killed.
	watchLease   = 2 * time.Minute
	joinPatience = board.OrdersInterval + 2*time.Second
	callTimeout  = 5 * time.Second
)

// Watch is the operator's side. It is safe for concurrent use, and must be closed.
type Watch struct {
	id     string
	boards []*board.Board
	place  *board.Board
	live   int // workers at the start
	opened time.Time

	stop    context.CancelFunc
	reading sync.WaitGroup
	// These belong to the goroutine that reads.
	renewedAt time.Time
	nextMarks int

	mu        sync.Mutex
	ledger    ledger
	published int // of ledger.marks
	workers   map[string]*reporting
	trouble   error
}

type reporting struct {
	nextPage      int
	heardAt       time.Time
	blocked, left bool
}

func (r *reporting) alive() bool { return !r.left && time.Since(r.heardAt) < 3*heartbeat }

// Open asks the workers of some queues for reports. It gives nil if no worker has
// been on any of the boards in the last hour.
func Open(ctx context.Context, boards ...*board.Board) (*Watch, error) {
	w := &Watch{id: strings.ToLower(rand.Text()[:12]), boards: boards, opened: time.Now(), workers: map[string]*reporting{}}
	calls, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	known := false
	for _, b := range boards {
		lines, err := b.Lines(calls)
		if err != nil {
			return nil, err
		}
		for _, line := range lines {
			known = true
			if line.Live(w.opened) {
				w.live++
			}
		}
	}
	if !known {
		return nil, nil
	}
	w.place = placeOf(boards[0], w.id)
	if err := w.renew(calls); err != nil {
		return nil, err
	}
	ctx, w.stop = context.WithCancel(context.WithoutCancel(ctx))
	w.reading.Go(func() {
		for smithytime.SleepWithContext(ctx, ReadInterval) == nil {
			w.exchange(ctx)
		}
	})
	return w, nil
}

// AwaitWorkers returns when the workers have joined, or should have. What they
// handle before that is never reported.
func (w *Watch) AwaitWorkers(ctx context.Context) error {
	for time.Since(w.opened) < joinPatience {
		w.mu.Lock()
		joined := len(w.workers)
		w.mu.Unlock()
		if joined >= w.live {
			break
		}
		if err := smithytime.SleepWithContext(ctx, ReadInterval/5); err != nil {
			return err
		}
	}
	return nil
}

// Expect watches for the copy of a dead letter. It may follow the copy by a few seconds.
func (w *Watch) Expect(mark Mark, letterID string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ledger.expect(mark, letterID)
}

// Tally counts the reports so far. It may be called on nil.
func (w *Watch) Tally() Tally {
	if w == nil {
		return Tally{}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	tally := w.ledger.tally(func(worker string) bool { return w.workers[worker].alive() })
	for _, worker := range w.workers {
		tally.Blocked = tally.Blocked || worker.alive()
		tally.Taking = tally.Taking || (worker.alive() && !worker.blocked)
	}
	tally.Blocked = tally.Blocked && !tally.Taking
	return tally
}

// Outcomes gives what is known of every letter that is expected. It may be called on nil.
func (w *Watch) Outcomes() []Outcome {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.ledger.outcomes()
}

// Err is why the latest exchange with the store failed. It may be called on nil.
func (w *Watch) Err() error {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.trouble
}

// Close tells the workers to stop reporting. Failing that, the watch lapses. It may be called on nil.
func (w *Watch) Close(ctx context.Context) {
	if w == nil {
		return
	}
	w.stop()
	w.reading.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	for _, b := range w.boards {
		_ = b.SetWatch(ctx, w.id, time.Time{})
	}
}

func (w *Watch) exchange(ctx context.Context) {
	calls, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := errors.Join(w.renew(calls), w.publishMarks(calls), w.readReports(calls))
	w.mu.Lock()
	defer w.mu.Unlock()
	if ctx.Err() == nil {
		w.trouble = err
	}
}

func (w *Watch) renew(ctx context.Context) error {
	if time.Since(w.renewedAt) < watchLease/4 {
		return nil
	}
	for _, b := range w.boards {
		if err := b.SetWatch(ctx, w.id, time.Now().Add(watchLease)); err != nil {
			return err
		}
	}
	w.renewedAt = time.Now()
	return nil
}

func (w *Watch) publishMarks(ctx context.Context) error {
	for {
		w.mu.Lock()
		marks := w.ledger.marks[w.published:min(len(w.ledger.marks), w.published+marksPerPage)]
		w.mu.Unlock()
		if len(marks) == 0 {
			return nil
		}
		stored, err := board.Create(ctx, w.place, pageName("marks", w.nextMarks), watchLife, marksPage{formatVersion, marks})
		if err != nil {
			return err
		}
		w.nextMarks++
		if stored { // or else the answer to an earlier write was lost, and it may have held fewer
			w.published += len(marks)
		}
	}
}

func (w *Watch) readReports(ctx context.Context) error {
	lists, err := board.Read[joinedList](ctx, w.place, joinedName)
	for ids := lists[joinedName].Workers; len(ids) > 0 && err == nil; {
		var pages map[string]reportsPage
		pages, err = board.Read[reportsPage](ctx, w.place, w.nextPages(ids)...)
		ids = w.take(ids, pages)
	}
	return err
}

func (w *Watch) nextPages(workers []string) (names []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, id := range workers {
		if w.workers[id] == nil {
			w.workers[id] = &reporting{heardAt: time.Now()}
		}
		names = append(names, pageName(id, w.workers[id].nextPage))
	}
	return names
}

// take enters pages in the ledger, and gives the workers that had one.
func (w *Watch) take(workers []string, pages map[string]reportsPage) (heard []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, id := range workers {
		worker := w.workers[id]
		page, found := pages[pageName(id, worker.nextPage)]
		if !found {
			continue
		}
		*worker = reporting{nextPage: worker.nextPage + 1, heardAt: time.Now(), blocked: page.Blocked, left: page.Left}
		for _, report := range page.Reports {
			report.worker = id
			w.ledger.add(report)
		}
		heard = append(heard, id)
	}
	return heard
}
