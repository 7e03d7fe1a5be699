package notify

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	smithytime "github.com/aws/smithy-go/time"

	"github.com/sqsward/sqsward/internal/text/termtext"
)

const (
	maxWaiting  = 100
	sendTimeout = 15 * time.Second
	// A notice is tried again after a pause that doubles, until giveUpAfter.
	firstPause   = time.Second
	longestPause = time.Minute
	giveUpAfter  = 15 * time.Minute
	// longestAsked caps the wait that a service may ask for.
	longestAsked = time.Hour
)

// temporaryError is a failure to send that may pass.
type temporaryError struct {
	error
	retryAfter time.Duration // as the service asked
}

func (e *temporaryError) Unwrap() error { return e.error }

// outbox holds one target's notices. A goroutine runs only while it has some.
type outbox struct {
	target Target
	log    *slog.Logger

	ctx     context.Context // ends when the notifier gives up
	hurried chan struct{}
	sender  sync.WaitGroup

	mu       sync.Mutex
	waiting  []notice
	sending  bool
	overflow int // notices turned away since the last log line about it
}

func (o *outbox) add(n notice) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.waiting) >= maxWaiting {
		o.overflow++
		return
	}
	o.waiting = append(o.waiting, n)
	if !o.sending {
		o.sending = true
		o.sender.Go(o.sendAll)
	}
}

func (o *outbox) sendAll() {
	for more := true; more; {
		done, err := o.sendWithRetries()
		if err != nil && o.ctx.Err() != nil {
			return // close reports what is left
		}
		if err != nil {
			o.log.Error("notices could not be sent; try sqsward notify test", "notices", done, "error", err)
		}
		more = o.remove(done)
	}
}

// sendWithRetries sends the oldest notices, and returns how many it sent or gave up on.
func (o *outbox) sendWithRetries() (int, error) {
	giveUpAt := time.Now().Add(giveUpAfter)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		done, err := o.sendOnce()
		temporary, ok := errors.AsType[*temporaryError](err)
		if !ok || o.ctx.Err() != nil {
			return done, err
		}
		if pause == firstPause {
			o.log.Warn("a notice was not sent; trying again", "error", err)
		}
		// A hurry cuts our own pause short, but not a wait that the service asked for.
		// The deadline is checked before waiting, so a long wait still ends with a try.
		asked, late := min(temporary.retryAfter, longestAsked), time.Now().After(giveUpAt)
		if smithytime.SleepWithContext(o.ctx, asked) != nil || late {
			return done, err
		}
		if pause > asked {
			select {
			case <-time.After(pause - asked):
			case <-o.hurried:
			case <-o.ctx.Done():
				return done, err
			}
		}
	}
}

func (o *outbox) sendOnce() (int, error) {
	ctx, cancel := context.WithTimeout(o.ctx, sendTimeout)
	defer cancel()
	// Waiting first lets one chat message carry all that arrives meanwhile.
	if paced, ok := o.target.(*chat); ok && smithytime.SleepWithContext(ctx, paced.pace()) != nil {
		return 0, ctx.Err()
	}
	o.mu.Lock()
	notices := slices.Clone(o.waiting)
	o.mu.Unlock()
	return o.target.send(ctx, notices)
}

// remove reports whether any notices are left.
func (o *outbox) remove(count int) bool {
	o.mu.Lock()
	o.waiting = slices.Delete(o.waiting, 0, count)
	more, overflow := len(o.waiting) > 0, o.overflow
	o.sending, o.overflow = more, 0
	o.mu.Unlock()
	if overflow > 0 {
		o.log.Error("notices were dropped, as too many were waiting", "notices", overflow)
	}
	return more
}

// signal does nothing if an earlier signal has not been taken.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// wait says what was not sent.
func (o *outbox) wait() error {
	o.sender.Wait()
	if unsent := len(o.waiting) + o.overflow; unsent > 0 {
		return fmt.Errorf("stopped with %s not sent to %s; the log has every failure", termtext.Plural(unsent, "notice"), o.target.Name())
	}
	return nil
}
