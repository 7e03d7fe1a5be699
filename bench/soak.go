package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"time"
)

const (
	soakRate    = 200 // messages a second
	soakSamples = 120
	// Growth counts once it is beyond both this share and a series' own slack.
	flatTolerance  = 0.10
	memorySlackMiB = 2
	goroutineSlack = 10
)

var goroutinesLine = regexp.MustCompile(`(?m)^go_goroutines (\d+)$`)

type sample struct {
	Seconds     float64 `json:"seconds"`
	ResidentMiB float64 `json:"resident_mib"`
	Goroutines  float64 `json:"goroutines"`
}

func measureSoak(ctx context.Context, r *rig) outcome {
	address := freeAddress()
	pid := r.launch(ctx, 50, soakHandler, "SQSWARD_TELEMETRY_LISTEN="+address).pid
	r.await(ctx, "the first poll", func() bool { return r.polls() > 0 })
	body := func(id int) string { return newBody(id%200 == 0, id, bodyBytes) }
	r.every(ctx, time.Second/10, func() { r.send(soakRate/10, body) })

	start := r.read(pid)
	var samples []sample
	for i := range soakSamples {
		sleep(ctx, time.Until(start.at.Add(r.window*time.Duration(i+1)/soakSamples)))
		goroutines, err := countGoroutines(ctx, address)
		if err != nil {
			r.abort(fmt.Errorf("read sqsward's metrics: %w", err))
			return outcome{}
		}
		now := r.read(pid)
		samples = append(samples, sample{now.at.Sub(start.at).Seconds(), now.consumer.residentMiB, goroutines})
	}
	r.await(ctx, "a delete", func() bool { return r.done() > start.done })
	got := r.read(pid).since(start)
	got.Samples, got.Figures[deadLetters], got.Figures[leftWaiting] = samples, float64(r.dead()-r.badLetters()), float64(r.waiting())

	memory := trendOf(samples, func(s sample) float64 { return s.ResidentMiB })
	goroutines := trendOf(samples, func(s sample) float64 { return s.Goroutines })
	got.Note = fmt.Sprintf("over %s, from the second quarter's median to the last's: resident MiB %s; goroutines %s",
		r.window, memory.verdict(memorySlackMiB), goroutines.verdict(goroutineSlack))
	return got
}

func soakHandler(c call) int {
	time.Sleep(20 * time.Millisecond)
	switch {
	case c.bad:
		return http.StatusBadRequest
	case c.number%100 == 0: // a refusal, which is kept in hand
		return http.StatusServiceUnavailable
	case c.number%100 == 50: // a failure, which goes back to the queue
		return http.StatusInternalServerError
	}
	return http.StatusOK
}

func countGoroutines(ctx context.Context, address string) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, stall)
	defer cancel()
	page, err := fetch(ctx, "http://"+address+"/metrics")
	if err != nil {
		return 0, err
	}
	match := goroutinesLine.FindSubmatch(page)
	if match == nil {
		return 0, errors.New("go_goroutines is missing")
	}
	return strconv.ParseFloat(string(match[1]), 64)
}

type trend struct{ early, late float64 }

// trendOf leaves out the first quarter, in which pools and caches fill.
func trendOf(samples []sample, value func(sample) float64) trend {
	var series []float64
	for _, s := range samples {
		series = append(series, value(s))
	}
	quarter := len(series) / 4
	return trend{median(series[quarter : 2*quarter]), median(series[len(series)-quarter:])}
}

func (t trend) verdict(slack float64) string {
	word := "flat"
	if t.late-t.early > max(slack, flatTolerance*t.early) {
		word = "GROWING"
	}
	return fmt.Sprintf("%.1f to %.1f, %s", t.early, t.late, word)
}
