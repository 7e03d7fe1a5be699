package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sqsward/sqsward/internal/daemon"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/worker"
)

// startWorkWith is sqsward work with one more extension, whose start is given.
func startWorkWith(sh *shell, start func(context.Context, *daemon.Daemon) error) *job {
	sh.extensions = []daemon.Extension{start}
	return sh.start("work")
}

// callsInAMinute runs backlogged queues with a one-second handler, and counts
// each one's calls once intake has had ten seconds to settle. A queue named
// "down" always fails.
func callsInAMinute(sh *shell, emu *emulatortest.Env, names ...string) []int64 {
	for _, name := range names {
		emu.Queue(name, emulatortest.QueueOptions{MaxReceives: 3}).SendN(2000)
	}
	counters := make([]atomic.Int64, len(names))
	work := startWorkWith(sh, func(_ context.Context, r *daemon.Daemon) error {
		for i, q := range r.Queues {
			q.Config.Handler = func(context.Context, *worker.Message) error {
				counters[i].Add(1)
				if time.Sleep(time.Second); q.Name() == "down" {
					return errors.New("down")
				}
				return nil
			}
		}
		return nil
	})
	time.Sleep(10 * time.Second)
	for i := range counters {
		counters[i].Store(0)
	}
	time.Sleep(time.Minute)
	counts := make([]int64, len(names))
	for i := range counters {
		counts[i] = counters[i].Load()
	}
	work.interrupt().wantCode(exitDone)
	return counts
}

func TestQueuesDivideTheConcurrency(t *testing.T) {
	t.Parallel()
	skipIfShort(t)
	for _, c := range []struct {
		name, yaml string
		queues     []string
		slots      []int64
	}{
		{"by weight", "concurrency: 20\nqueues: [{queue: a, weight: 3}, b]", []string{"a", "b"}, []int64{15, 5}},
		{"by priority", "concurrency: 20\nqueues: [a, {queue: b, priority: 1}]", []string{"a", "b"}, []int64{0, 20}},
		{"within a queue's own limit", "concurrency: 20\nqueues: [{queue: a, concurrency: 2}, b]", []string{"a", "b"}, []int64{2, 18}},
		{"of the largest if none is shared", "queues: [{queue: a, concurrency: 16}, b]", []string{"a", "b"}, []int64{8, 8}},
	} {
		t.Run(c.name, func(t *testing.T) {
			workTest(t, func(t *testing.T, sh *shell, emu *emulatortest.Env, app *endpoint) {
				writeWorkConfig(t, sh, fmt.Sprintf("handler: {http: {url: %q}}\n%s", app.URL, c.yaml))
				for i, got := range callsInAMinute(sh, emu, c.queues...) {
					// The 20 allow for slots lent out while a busy queue waits for a poll.
					if want := 60 * c.slots[i]; got < want*9/10 || got > max(want*11/10, 20) {
						t.Errorf("%s handled %d, want %d within 10%%", c.queues[i], got, want)
					}
				}
			})
		})
	}
}

func TestAQueueInAnOutageKeepsOnlyTheSlotsOfItsTrials(t *testing.T) {
	workTest(t, func(t *testing.T, sh *shell, emu *emulatortest.Env, app *endpoint) {
		writeWorkConfig(t, sh, fmt.Sprintf("handler: {http: {url: %q}}\nconcurrency: 20\nqueues: [{queue: down, priority: 1}, up]", app.URL))
		calls := callsInAMinute(sh, emu, "down", "up")
		if trials, others, all := calls[0], calls[1], int64(20*60); others < all/2 || trials+others < all*9/10 {
			t.Errorf("of %d slot-seconds, trials took %d and the healthy queue %d", all, trials, others)
		}
	})
}

func TestEachQueueHasItsOwnHandlerAndQueueChoosesOne(t *testing.T) {
	other := newEndpoint(t)
	workTest(t, func(t *testing.T, sh *shell, emu *emulatortest.Env, app *endpoint) {
		a, b := emu.Queue("a", emulatortest.QueueOptions{MaxReceives: 3}), emu.Queue("b", emulatortest.QueueOptions{MaxReceives: 3})
		writeWorkConfig(t, sh, fmt.Sprintf("handler: {http: {url: %q}}\nqueues: [a, {queue: b, handler: {http: {url: %q}}}]", app.URL, other.URL))
		a.Send("a1")
		b.Send("b1")
		sh.ok("work", "--until-empty")
		a.Send("a2")
		b.Send("b2")
		sh.ok("work", "--until-empty", "--queue", "b")
		if got := fmt.Sprint(app.calls(), other.calls()); got != "[a1] [b1 b2]" {
			t.Errorf("calls = %s", got)
		}
	})
}

func TestOneQueueThatCannotStartStopsThemAll(t *testing.T) {
	workTest(t, func(t *testing.T, sh *shell, emu *emulatortest.Env, app *endpoint) {
		emu.Queue("good", emulatortest.QueueOptions{MaxReceives: 3})
		emu.Queue("bare", emulatortest.QueueOptions{})
		for entry, want := range map[string]string{
			"nope": "queue nope does not exist",
			"bare": "queue bare has no redrive policy",
			"{queue: bare, handler: {command: {args: [no-such-program]}}}": "bare: handler.command: cannot run",
		} {
			writeWorkConfig(t, sh, fmt.Sprintf("handler: {http: {url: %q}}\nqueues: [good, %s]", app.URL, entry))
			sh.run("work").wantCode(exitUsage).wantStderr(want)
		}
	})
}

func TestAnExtensionOutlivesTheDrainThatItAsksFor(t *testing.T) {
	workTest(t, func(t *testing.T, sh *shell, emu *emulatortest.Env, app *endpoint) {
		emu.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 3}).Send("one")
		writeWorkConfig(t, sh, fmt.Sprintf("queue: jobs\nhandler: {http: {url: %q}}", app.URL))
		story := make(chan string, 10)
		startWorkWith(sh, func(_ context.Context, r *daemon.Daemon) error {
			q := r.Queues[0]
			q.WrapHandler(func(next worker.Handler) worker.Handler {
				return func(ctx context.Context, m *worker.Message) error {
					time.Sleep(5 * time.Second)
					return next(ctx, m)
				}
			})
			for range 2 {
				q.OnEvent(func(e worker.Event) {
					if e.Kind == worker.EventSucceeded {
						story <- "heard"
					}
				})
			}
			r.Alongside(func(ctx context.Context) {
				time.Sleep(time.Second)
				story <- fmt.Sprint("running ", r.Statuses()[0].Running)
				r.Drain("spot notice")
				<-ctx.Done()
				story <- r.Statuses()[0].WhyNotReady
			})
			r.AtExit(func(ctx context.Context) error {
				story <- fmt.Sprint("flushed ", ctx.Err() == nil)
				return errors.New("one notice was not sent")
			})
			return nil
		}).wait().wantCode(exitDone).wantStderr("spot notice", "warning: one notice was not sent")

		var got []string
		for len(story) > 0 {
			got = append(got, <-story)
		}
		if want := "running 1, heard, heard, stopped, flushed true"; strings.Join(got, ", ") != want {
			t.Errorf("got  %s\nwant %s", strings.Join(got, ", "), want)
		}
	})
}
