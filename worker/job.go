package worker

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/worker/internal/runenv"
	"github.com/sqsward/sqsward/worker/internal/sched"
)

// result is how a job ended.
type result int

const (
	failed result = iota
	succeeded
	interrupted // by the worker, through no fault of the message
	cancelled   // by an operator
	repeated    // not run: its key is done
	postponed   // not run: its key is in use, or the store is down
)

// job is one run of a message.
type job struct {
	delivery  *delivery // the engine's: not to be touched from the slot
	message   Message
	id        string // as SQS knows it
	partition string
	call      *sched.Call
	runner    *runner
	batch     *batch // nil unless Config.Batch is set

	alone      bool // no other handler runs beside it
	unbatched  bool // it shares no call that the worker has not gathered
	mayKill    bool // a worker may have died while running it
	sharedCall atomic.Pointer[sharedCall]

	// These are the engine's.
	deadline   time.Time // when its context ends
	stuck      bool      // it has run long past that
	listed     bool      // on the board
	listedStep string

	mu     sync.Mutex
	cancel context.CancelCauseFunc // set while a slot runs it
	why    error                   // set once the engine has interrupted it
	order  *board.Cancel           // set once an operator has cancelled it
	// These are set as its handler is called.
	handling bool
	key      string
	run      *runenv.Run
	// These are what its handler has reported, which it may do even after it has been given up on.
	release string
	cost    float64
	costed  bool

	result    result
	note      failure.Note // failed, interrupted
	duration  time.Duration
	undoing   bool // failed, while undoing a cancelled workflow
	unhealthy bool // failed, and so does the health check
}

// jobKey finds the job in its handler's context.
type jobKey struct{}

// deliveredID is the id that SQS knows a running message by. Unlike m.ID, no other message can claim it.
func deliveredID(ctx context.Context, m *Message) string {
	if j, ok := ctx.Value(jobKey{}).(*job); ok {
		return j.id
	}
	return m.ID
}

// interrupt ends the job's context, now or as soon as it has one.
func (j *job) interrupt(why error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.why = cmp.Or(j.why, why)
	if j.cancel != nil {
		j.cancel(why)
	}
}

// interruptWith says how to end the job's context; nil means that it is over.
func (j *job) interruptWith(cancel context.CancelCauseFunc) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.cancel = cancel; cancel != nil && j.why != nil {
		cancel(j.why)
	}
}
