package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/internal/store/checkpoint"
)

// story is a kind of order, and what must stand of it in the end: so many
// orders, reservations, payments and emails.
type story struct {
	name, sku, card, email string
	want                   [4]int
}

var stories = []story{
	{"paid", "tea", "visa", "a@example.com", [4]int{1, 1, 1, 1}},
	{"email bounces", "tea", "visa", "bounce", [4]int{1, 1, 1, 0}},
	{"card declined", "tea", "declined", "a@example.com", [4]int{}},
	{"sold out", "sold-out", "visa", "a@example.com", [4]int{}},
}

func (s story) body(id string) string {
	return fmt.Sprintf(`{"id":%q,"sku":%q,"card":%q,"email":%q}`, id, s.sku, s.card, s.email)
}

func (s story) undone() bool { return s.want[0] == 0 }

// play runs one order, crashing at the boundaries of the given numbers. It
// returns the boundaries that were reached, and the number of calls to services.
func (s story) play(t *testing.T, crashAt ...int) (boundaries []string, calls int) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1, func(boundary string) fate {
			boundaries = append(boundaries, boundary)
			if slices.Contains(crashAt, len(boundaries)-1) {
				return crash
			}
			return spared
		})
		w.queue.Send(s.body("1"))
		w.drain(1)
		if got, dead := w.standing("1"), w.queue.DLQ.Len() == 1; got != s.want || dead != s.undone() {
			t.Errorf("crashed at %v of %q: %v stand, want %v; dead-lettered: %v", crashAt, boundaries, got, s.want, dead)
		}
		if generation := w.checkpoint[checkpointKey("1")].Generation; generation != 1 || w.crashes != len(crashAt) {
			t.Errorf("crashed at %v: %d generations, %d crashes", crashAt, generation, w.crashes)
		}
		calls = w.calls
	})
	return boundaries, calls
}

func TestOrderCrashedAtAnyBoundaryEndsFullyDoneOrFullyUndone(t *testing.T) {
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			boundaries, calls := s.play(t)
			if s.undone() && !slices.Contains(boundaries, "after undo create") || !s.undone() && !slices.Contains(boundaries, "after email") {
				t.Fatalf("the story ends early: %q", boundaries)
			}
			for i, boundary := range boundaries {
				// A crash repeats one call at most, and may add the undo of a step in doubt.
				if _, got := s.play(t, i); got > calls+2 || got > calls+1 && !s.undone() {
					t.Errorf("crashed %s: %d calls, against %d with no crash", boundary, got, calls)
				}
			}
			t.Logf("%d boundaries", len(boundaries))
		})
	}
}

func TestStepThatIsRefusedAfterACrashLeavesNothingOfItsFirstCall(t *testing.T) {
	paid := stories[0]
	for _, step := range []string{"reserve", "charge"} {
		synctest.Test(t, func(t *testing.T) {
			var w *world
			w = newWorld(t, 1, func(boundary string) fate {
				if boundary != "after "+step || w.crashes > 0 {
					return spared
				}
				w.shop.stock.(*pretend).refuses, w.shop.payments.(*pretend).refuses = paid.sku, paid.card
				return crash
			})
			w.queue.Send(paid.body("1"))
			w.drain(1)
			if got := w.standing("1"); got != [4]int{} || w.crashes != 1 {
				t.Errorf("after %d crashes at %s, %v stand", w.crashes, step, got)
			}
		})
	}
}

func TestOrdersSurviveCrashesBlipsDuplicatesAndRedrives(t *testing.T) {
	const orders = 12
	seeds := uint64(20)
	if testing.Short() {
		seeds = 4
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, seed+1, misfortunes(seed))
				for i := range 2 * orders {
					w.queue.Send(stories[i%len(stories)].body(strconv.Itoa(i % orders)))
				}
				w.drain(2)
				w.redriveUntilSettled()
				for i := range orders {
					if s, got := stories[i%len(stories)], w.standing(strconv.Itoa(i)); got != s.want {
						t.Errorf("order %d (%s): %v stand, want %v", i, s.name, got, s.want)
					}
				}
				if w.crashes == 0 {
					t.Error("no process crashed")
				}
			})
		})
	}
}

// misfortunes strikes one boundary in twelve, until forty have been struck.
func misfortunes(seed uint64) func(string) fate {
	random, left := rand.New(rand.NewPCG(seed, 0)), 40
	return func(boundary string) fate {
		if left == 0 || random.IntN(12) > 0 {
			return spared
		}
		// An email that fails is not retried, so only a crash may befall it.
		if left--; random.IntN(3) == 0 || strings.HasSuffix(boundary, "email") {
			return crash
		}
		return blip
	}
}

// redriveUntilSettled finishes the orders that ran out of receives half-way.
func (w *world) redriveUntilSettled() {
	for range 10 {
		if _, err := w.env.SQS.StartMessageMoveTask(w.t.Context(), &sqs.StartMessageMoveTaskInput{SourceArn: &w.queue.DLQ.ARN}); err != nil {
			w.t.Fatal(err)
		}
		if w.drain(2); !w.halfWay() {
			return
		}
	}
	w.t.Fatal("redrives do not finish the orders")
}

// halfWay reports whether a dead letter's order is neither done nor undone.
func (w *world) halfWay() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, body := range w.queue.DLQ.Bodies() {
		id := strings.Split(body, `"`)[3]
		if status := w.checkpoint[checkpointKey(id)].Status; status != checkpoint.Done && status != checkpoint.Undone {
			return true
		}
	}
	return false
}
