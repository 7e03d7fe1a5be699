package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/store/sqlite"
)

// brokenFor is how many minutes ago the broken release was deployed.
const brokenFor = 42

// seed makes the dead letters of the hours before the start, with the records
// that a worker would have left.
func (s *Example) seed(ctx context.Context, path string) (err error) {
	store, err := sqlite.Open(ctx, path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	add := func(queue string, m emulator.Message, minutesAgo float64, failed outcome) {
		m.SentAt = time.Now().Add(-time.Duration(minutesAgo*float64(time.Minute)) - 10*time.Second)
		if err == nil {
			err = s.deadLetter(ctx, store, queue, m, failed.step, failed.err())
		}
	}
	for i := range 140 {
		o := s.newOrder([]string{"CH", "CH", "NO"}[i%3])
		add("orders", o.message(), brokenFor*math.Pow(math.Mod(float64(i*i)*0.618, 1), 1.25), s.ship(o, 0))
	}
	for i := range 36 {
		o := s.newOrder("UK")
		add("orders", o.message(), 2+110*math.Mod(float64(i*i)*0.414, 1), s.ship(o, 0))
	}
	for i := range 12 {
		o := s.newOrder("DE")
		o.Test = true
		add("orders", o.message(), 84+float64(i)/3, s.ship(o, 0))
	}
	for i := range 4 {
		m := emulator.Message{Body: fmt.Sprintf(`{"event":"order.shipped","url":"https://partner.example/hooks/%d"}`, 70+i)}
		add("webhooks", m, float64(300+95*i), outcome{http.StatusBadRequest, "", "endpoint-gone", "partner.example answered 410 Gone"})
	}
	return err
}

func (s *Example) deadLetter(ctx context.Context, store worker.Store, queue string, m emulator.Message, step string, fault error) error {
	ids, err := s.emulator.DeadLetter(queue, m)
	if err != nil {
		return err
	}
	class, tries := worker.ClassOf(ctx, fault), 3
	if class == worker.ClassPermanent {
		tries = 1
	}
	release := brokenRelease
	if time.Since(m.SentAt) > (brokenFor+1)*time.Minute {
		release = earlierRelease
	}
	record := failure.Record{MessageID: ids[0], Queue: queue, SentAt: m.SentAt}
	for n := 1; n <= tries; n++ {
		record.Add(failure.Attempt{
			Time: m.SentAt.Add(time.Duration(n) * time.Second), ReceiveCount: n, Class: string(class), Cause: failure.Notes(fault).Cause, Phase: failure.PhaseRetrying,
			Step: step, Release: release, Error: fault.Error(), Host: fmt.Sprint("shop-worker-", n), LogRef: strings.ToLower(rand.Text()[:8]),
		})
	}
	record.Attempts[tries-1].Phase = failure.PhaseFinal
	value, err := record.Encode()
	if err == nil {
		_, err = store.Swap(ctx, failure.Key(ids[0]), "", worker.Item{Value: value, Revision: rand.Text(), Expires: time.Now().Add(14 * 24 * time.Hour)})
	}
	return err
}
