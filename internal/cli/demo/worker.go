package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sqsward/sqsward/internal/text/termtext"
)

// runningWorker is the sqsward work that runs behind the later scenes.
type runningWorker struct {
	interrupt context.CancelFunc
	ended     chan struct{}
	code      int
	quiet     atomic.Bool // set once its log would talk over another command
}

// logLine is the part of the worker's log that the story retells.
type logLine struct {
	Level, Msg, Class, Cause, Error string
	MessageID                       string        `json:"message_id"`
	ReceiveCount                    int           `json:"receive_count"`
	RetryIn                         time.Duration `json:"retry_in"`
}

func (s *show) startWorker(ctx context.Context) {
	command := s.command("work", "--queue", s.queue, "--http", s.shopURL, "--timeout", "1s", "--patience", "0s")
	s.prompt(append(command.Args, "&"))

	ctx, interrupt := context.WithCancel(ctx)
	w := &runningWorker{interrupt: interrupt, ended: make(chan struct{})}
	command.Env = append(command.Env, "SQSWARD_LOG_FORMAT=json")
	command.Stderr = lines(s.retell(w))
	s.worker = w
	go func() {
		defer close(w.ended)
		w.code = s.execute(ctx, command)
	}()
}

// retell prints the failures of the first order of each kind, and any other trouble.
func (s *show) retell(w *runningWorker) func(string) {
	began, first := time.Now(), map[string]string{}
	return func(text string) {
		var line logLine
		if json.Unmarshal([]byte(text), &line) != nil {
			s.quote(termtext.Line(text))
			return
		}
		kind := s.shop.kindOf(line.MessageID)
		if _, seen := first[kind]; !seen {
			first[kind] = line.MessageID
		}
		switch {
		case line.Class == "" && line.Level != "INFO":
			s.quote(termtext.Line(line.Msg + " " + line.Error))
		case line.Class != "" && first[kind] == line.MessageID && !w.quiet.Load():
			s.quote(fmt.Sprintf("%s  %-8s  try %d  %-8s  %s  %s", s.Faint.Render(fmt.Sprintf("%4.1fs", time.Since(began).Seconds())),
				kind, line.ReceiveCount, line.Cause, line.Class, s.fate(line)))
		}
	}
}

func (s *show) fate(line logLine) string {
	switch {
	case line.Level == "ERROR":
		return s.Bad.Render("to the dead-letter queue")
	case line.Cause == "http-429":
		return s.Warn.Render("kept, with no try spent")
	case line.RetryIn > 0:
		return s.Warn.Render("again in " + termtext.Duration(line.RetryIn))
	}
	return termtext.Line(line.Msg)
}

func (s *show) stopWorker() error {
	if s.worker == nil {
		return nil
	}
	s.worker.interrupt()
	if <-s.worker.ended; s.worker.code != 0 {
		return fmt.Errorf("sqsward work exited with code %d", s.worker.code)
	}
	return nil
}
