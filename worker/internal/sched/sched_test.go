package sched

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sqsward/sqsward/internal/store/board"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func newScheduler(seed uint64) *Scheduler {
	return New(Settings{
		Concurrency: 1, MaxBytes: 1 << 20, Threshold: 5, Patience: 15 * time.Minute, MaxWait: 24 * time.Hour, MaxLease: 11 * time.Hour,
		Backoff: func(int) time.Duration { return time.Second }, Rand: rand.New(rand.NewPCG(seed, 0)),
	})
}

func (s *Scheduler) receive(id, partition string) {
	m := &Message{ID: id, Partition: partition, Receive: 1, MaxReceives: 5, Expires: epoch.AddDate(0, 0, 4)}
	s.Add(m, epoch)
	s.Admit(m, epoch)
}

func admitAll(*Message, bool) Answer { return Answer{OK: true} }

func TestPartitionsThatKeepComingBackTakeNoOthersTurn(t *testing.T) {
	s := newScheduler(1)
	for _, id := range []string{"a1", "a2", "b", "c"} {
		s.receive(id, id[:1])
	}
	var order []string
	for range 6 {
		call := s.Next(admitAll, true, epoch)
		m := call.Messages[0]
		order = append(order, m.ID)
		if s.End(call, epoch); m.Partition != "a" {
			s.Wait(m, 0, board.WaitRetry, epoch)
		}
	}
	if want := []string{"a1", "b", "c", "a2", "b", "c"}; !slices.Equal(order, want) {
		t.Errorf("order = %v, want %v", order, want)
	}
}

func TestASeedRepeatsARun(t *testing.T) {
	run := func(seed uint64) (calls []string) {
		s := newScheduler(seed)
		for i := range 20 {
			s.receive(fmt.Sprint(i), fmt.Sprint(i%3))
		}
		for now := epoch; len(calls) < 100; now = now.Add(50 * time.Millisecond) {
			s.Advance(now)
			if call := s.Next(admitAll, true, now); call != nil {
				s.End(call, now)
				s.Failed(call, call.Messages[0], Failure{Kind: Refusal}, now)
				calls = append(calls, fmt.Sprint(call.Messages[0].ID, now.Sub(epoch)))
			}
		}
		return calls
	}
	if first := run(1); !slices.Equal(first, run(1)) || slices.Equal(first, run(2)) {
		t.Error("the calls are not decided by the seed")
	}
}
