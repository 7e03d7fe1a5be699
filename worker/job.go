package worker

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/worker/internal/lanes"
)

// result is how a job ended.
type result int

const (
	failed result = iota
	succeeded
	interrupted // by the worker, through no fault of the message
	knownBad    // not run: another worker found it permanently bad
	duplicate   // not run: its key is done
	postponed   // not run: its key is in use, or the store is down
	suspected   // not run: a worker died while running it
	crashed     // not run: a worker died while running it alone
)

// job is one run of a message.
type job struct {
	delivery *delivery // the engine's: not to be touched from the slot
	message  Message
	call     lanes.Call
	alone    bool // no other handler runs beside it

	runner     *runner
	batch      *batch                 // nil unless Config.Batch is set
	sharesSlot bool                   // with the first job of its batch
	counted    bool                   // another job of its batch has told the breakers and limits of their call
	sharedCall atomic.Pointer[string] // the first message's id, if one call handled several

	mu     sync.Mutex
	cancel context.CancelCauseFunc // set while a slot runs it
	why    error                   // set once the engine has interrupted it

	result    result
	note      failure.Note      // failed, interrupted
	skip      failure.SkipRange // knownBad
	duration  time.Duration
	unhealthy bool // failed, and so does the health check
}

// jobKey finds the job in its handler's context.
type jobKey struct{}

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
