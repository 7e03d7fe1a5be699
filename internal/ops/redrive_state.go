package ops

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/redrive"
)

// The states of a redrive.
const (
	RedriveRunning   = "running"
	RedriveAbandoned = "abandoned" // its process died before a verdict
	RedriveEnded     = "ended"
)

// RedriveState is the latest redrive of a dead-letter queue, whichever process
// runs it. While it runs, it is rewritten once a second.
type RedriveState struct {
	State string `json:"state"`
	board.Redrive
}

// Covers reports whether the redrive says all that the latest task, which may be nil, would.
func (r *RedriveState) Covers(task *redrive.Task) bool {
	if task == nil || r.State == RedriveRunning {
		return true
	}
	// A task may start just after its redrive's last word.
	later := task.Started.After(r.At.Add(board.AbandonedAfter))
	return !later && task.FailureReason == "" && (r.State == RedriveAbandoned || (r.Verdict != "" && !task.Active()))
}

// catchUp counts what an abandoned redrive's task has gone on to move. Either may be nil.
func (r *RedriveState) catchUp(task *redrive.Task) {
	if r != nil && task != nil && r.State == RedriveAbandoned {
		r.CatchUp(task.Started, task.Moved)
	}
}

// redriveOf gives nil if the store knows of none.
func (o *Ops) redriveOf(ctx context.Context, dlq queueinfo.Info) (*RedriveState, error) {
	b := o.boardOf(ctx, dlq)
	if b == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	latest, err := b.Redrive(ctx)
	switch {
	case latest == nil:
		return nil, err
	case latest.Ended:
		return &RedriveState{RedriveEnded, *latest}, nil
	case latest.Running(time.Now()):
		return &RedriveState{RedriveRunning, *latest}, nil
	}
	return &RedriveState{RedriveAbandoned, *latest}, nil
}

var errRedriveRunning = errors.New("a redrive is running")

// refuseDuringRedrive keeps messages from leaving a queue whose guard counts them,
// even between its tasks. A store that cannot be read is reported by the scan.
func (o *Ops) refuseDuringRedrive(ctx context.Context, queue deadLetters) error {
	if latest, _ := o.redriveOf(ctx, queue.Info); latest != nil && latest.State == RedriveRunning {
		return queue.via.Problem(problem.Failed, problem.AwaitRedrive, fmt.Errorf("%s was not read: %w", queue.Name, errRedriveRunning))
	}
	return nil
}
