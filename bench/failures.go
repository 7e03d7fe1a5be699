package main

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	failureConcurrency = 20
	goodMessages       = 500
	badMessages        = 50
)

// Both comparisons start their clock at the first handler call, so that a slow start counts for nothing.

// measureBadFirst times the good messages behind a run of bad ones, which looks like an outage at first.
func measureBadFirst(ctx context.Context, r *rig) (outcome, error) {
	const bad, good = 40, 400
	began := sync.OnceValue(time.Now)
	r.send(bad, func(id int) string { return newBody(badPrefix, id, bodyBytes) })
	r.send(good, numbered)
	_, err := r.launch(ctx, failureConcurrency, func(c call) int {
		began()
		time.Sleep(10 * time.Millisecond)
		if c.bad {
			return http.StatusInternalServerError
		}
		return http.StatusOK
	})
	if err != nil {
		return outcome{}, err
	}
	r.await(ctx, "the good messages to be deleted", func() bool { return r.done() == good })
	return outcome{Figures: map[figure]float64{timeToGood: time.Since(began()).Seconds()}}, nil
}

func measurePoison(ctx context.Context, r *rig) (outcome, error) {
	const total = goodMessages + badMessages
	began := sync.OnceValue(time.Now)
	var badCalls atomic.Int64
	r.send(total, badEvery(total/badMessages))
	_, err := r.launch(ctx, failureConcurrency, func(c call) int {
		began()
		if c.bad {
			badCalls.Add(1)
			return http.StatusBadRequest
		}
		return http.StatusOK
	})
	if err != nil {
		return outcome{}, err
	}
	r.await(ctx, "the bad messages to reach the DLQ", func() bool { return r.dead() >= badMessages && r.badLetters() == badMessages })
	took := time.Since(began())
	return outcome{Figures: map[figure]float64{
		timeToDLQ:   took.Seconds(),
		callsPerBad: float64(badCalls.Load()) / badMessages,
	}}, nil
}

func (r *rig) badLetters() (count int) {
	for _, m := range r.emu.Messages(r.dlq) {
		if strings.HasPrefix(m.Body, badPrefix) {
			count++
		}
	}
	return count
}
