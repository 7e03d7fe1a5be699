package worker

import (
	"context"
	"crypto/rand"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/sqsward/sqsward/internal/store/board"
)

const (
	// boardInterval is the least time between two visits to the board.
	boardInterval = 5 * time.Second
	// lastVisitPatience is how long a stop waits to say that it has stopped.
	lastVisitPatience = 300 * time.Millisecond
)

// boardVisits is a worker's dealings with its queue's board.
type boardVisits struct {
	board  *board.Board // nil without a store
	writer *board.Writer
	line   board.Line // as last written

	visiting  bool
	nextVisit time.Time
	trouble   bool
}

func newBoardVisits(e *engine) boardVisits {
	if e.Store == nil {
		return boardVisits{}
	}
	b := board.On(e.Store, e.address.KeyPrefix())
	return boardVisits{board: b, writer: &board.Writer{Board: b}, line: board.Line{
		ID: strings.ToLower(rand.Text()[:12]), Host: e.runner.records.host, Release: release(), Started: time.Now().UTC(),
		Concurrency: e.Concurrency, Grace: e.ShutdownTimeout,
	}}
}

// release is the version of this module that the program was built with.
var release = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if module.Path == "github.com/sqsward/sqsward" {
				return module.Version
			}
		}
	}
	return ""
})

func (e *engine) boardLine() board.Line {
	line, status := e.visits.line, e.status()
	line.At, line.Stopped = e.now.UTC(), e.stop.begun
	line.Running, line.Held, line.Limit, line.Breaker = status.Running, status.Held, status.Limit, string(status.Breaker)
	line.Paused = e.pause.still
	line.SucceededAt, line.Failing, line.Aside = e.succeededAt.UTC(), e.failing(), e.aside.on
	line.JobTime, line.LongestJob = e.gauge.HandlerTime(), e.longestJob
	if line.JobTime == 0 { // none has ended yet
		line.JobTime = e.longestJob
	}
	return line
}

// visitBoard writes this worker's line when there is news or it has grown old,
// and reads the others' while this worker is failing.
func (e *engine) visitBoard() {
	v := &e.visits
	obeyed := e.pause.still != v.line.Paused && !v.trouble && !e.stop.begun // an operator is waiting to hear
	if v.board == nil || v.visiting || (e.now.Before(v.nextVisit) && !obeyed) {
		return
	}
	line, old := e.boardLine(), v.line
	write := e.now.Sub(old.At) >= board.WriteInterval || line.Failing != old.Failing || line.Aside != old.Aside || line.Breaker != old.Breaker ||
		line.Paused != old.Paused || (line.Paused && line.Running != old.Running)
	read := e.mayStepAside()
	if !write && !read {
		return
	}
	v.visiting, v.nextVisit = true, e.now.Add(boardInterval)
	var lines []board.Line
	e.inBackground(func() (err error) {
		ctx, cancel := context.WithTimeout(e.calls, storeTimeout)
		defer cancel()
		if write {
			err = v.writer.Write(ctx, line)
		}
		if read && err == nil {
			lines, err = v.writer.Peers(ctx, line.ID)
		}
		return err
	}, func(err error) {
		if err != nil && !v.trouble {
			e.log.Warn("cannot reach the queue's board in the store; continuing without status from other workers", "error", e.safeText(err))
		}
		v.visiting, v.trouble = false, err != nil
		if write && err == nil {
			v.line = line
		}
		if read {
			e.compareWith(lines)
		}
	})
}

// leaveBoard says that this worker has stopped. If it cannot, its line grows old.
func (e *engine) leaveBoard() {
	v := &e.visits
	if v.board == nil || v.visiting || v.trouble {
		return
	}
	line := e.boardLine()
	v.visiting, v.nextVisit = true, e.now.Add(time.Hour)
	e.inBackground(func() error {
		ctx, cancel := context.WithTimeout(e.calls, lastVisitPatience)
		defer cancel()
		return v.writer.Write(ctx, line)
	}, func(error) { v.visiting = false })
}
