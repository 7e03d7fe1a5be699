package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// steady measures a consumer on a queue that is kept full.
type steady struct {
	concurrency        int
	delay, slowDelay   time.Duration
	slowEvery          int64 // each so-manyth call takes slowDelay
	backlog, bodyBytes int   // zero means the usual
	refuseTenth        bool  // each tenth message always gets 503
	idempotent         bool  // each body's id is its idempotency key
}

func (s steady) respond(c call) int {
	if c.bad {
		return http.StatusServiceUnavailable
	}
	if s.slowEvery > 0 && c.number%s.slowEvery == 0 {
		time.Sleep(s.slowDelay)
	} else {
		time.Sleep(s.delay)
	}
	return http.StatusOK
}

// ideal is the rate at which no slot is ever empty. The handler must take some time.
func (s steady) ideal() float64 {
	mean := s.delay.Seconds()
	if s.slowEvery > 0 {
		mean += (s.slowDelay - s.delay).Seconds() / float64(s.slowEvery)
	}
	return float64(s.concurrency) / mean
}

func (s steady) measure(ctx context.Context, r *rig) outcome {
	ranDry := s.keepFull(ctx, r)
	pprofAddress := freeAddress()
	env := []string{"BENCH_PPROF=" + pprofAddress}
	if s.idempotent {
		env = append(env, "SQSWARD_IDEMPOTENCY_KEY=.id")
	}
	pid := r.launch(ctx, s.concurrency, s.respond, env...).pid
	r.await(ctx, "the first delete", func() bool { return r.done() > 0 })
	sleep(ctx, r.warmUp)

	var profiles sync.WaitGroup
	defer profiles.Wait()
	if r.consumer.profiled {
		profiles.Go(func() { r.saveProfile(ctx, pprofAddress, "profile", "cpu") })
		profiles.Go(func() { r.saveProfile(ctx, pprofAddress, "allocs", "allocs") })
	}
	before := r.read(pid)
	sleep(ctx, r.window)
	r.await(ctx, "a delete in the window", func() bool { return r.done() > before.done })
	after := r.read(pid)

	got := after.since(before)
	if s.delay > 0 && !s.refuseTenth {
		got.Figures[shareOfIdeal] = got.Figures[messagesPerSecond] / s.ideal()
	}
	if ranDry.Load() {
		got.Note = "the queue ran dry, so the harness was a limit"
	}
	return got
}

func (s steady) keepFull(ctx context.Context, r *rig) (ranDry *atomic.Bool) {
	depth, size := cmp.Or(s.backlog, backlog), cmp.Or(s.bodyBytes, bodyBytes)
	good, refused := always(false, size), always(true, size)
	body := func(id int) string {
		switch {
		case s.idempotent:
			return newBody(false, id, size)
		case s.refuseTenth && id%10 == 0:
			return refused(id)
		}
		return good(id)
	}
	r.send(depth, body)
	// Small helpings, because the emulator answers nobody while it takes one.
	const helping = 200
	ranDry = new(atomic.Bool)
	r.every(ctx, 20*time.Millisecond, func() {
		visible := r.emu.Stats(r.source).Visible
		if visible == 0 {
			ranDry.Store(true)
		}
		for ; visible+helping <= depth; visible += helping {
			r.send(helping, body)
		}
	})
	return ranDry
}

// measureBuried times some good messages behind one tenant's run of messages that always get 503.
func measureBuried(ctx context.Context, r *rig) outcome {
	const good, limit = 1000, 150 * time.Second
	refused, s := r.workload.queue.run, steady{delay: 50 * time.Millisecond, concurrency: 200}
	r.send(refused, always(true, bodyBytes))
	r.send(good, always(false, bodyBytes))
	pid, start := r.launch(ctx, s.concurrency, s.respond).pid, time.Now()
	if !within(ctx, limit, coarsely, func() bool { return r.done() == good }) {
		return outcome{Note: fmt.Sprintf("a trial was ended at its limit of %s, with %d good messages done", limit, r.handled.Load())}
	}
	end := r.read(pid)
	end.done += refused // the cost is that of getting past each
	return end.since(reading{at: start})
}

// reading is the running totals at one instant.
type reading struct {
	at             time.Time
	done, sqsCalls int
	consumer       usage
}

func (r *rig) read(pid int) reading {
	consumer, err := readUsage(pid)
	if err != nil {
		r.abort(err)
	}
	return reading{done: r.done(), at: time.Now(), sqsCalls: r.sqsCalls(), consumer: consumer}
}

func (end reading) since(start reading) outcome {
	done := float64(end.done - start.done)
	return outcome{Figures: map[figure]float64{
		messagesPerSecond: done / end.at.Sub(start.at).Seconds(),
		callsPerMessage:   float64(end.sqsCalls-start.sqsCalls) / done,
		cpuPerMessage:     float64((end.consumer.cpu - start.consumer.cpu).Microseconds()) / done,
		peakMemory:        end.consumer.peakMiB,
	}}
}
