package limit

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// lowered is a limit of 100 whose downstream took ten calls and refused the rest.
func lowered() *Adaptive {
	a := New(100, dice())
	var calls []Call
	for running := range 30 {
		calls = append(calls, a.Start(running, epoch))
	}
	for i, call := range calls[10:] {
		a.Refused(call, 29-i, time.Millisecond, 0, epoch)
	}
	return a
}

func TestRefusalsLowerTheLimitToWhatIsStillRunning(t *testing.T) {
	if a := lowered(); a.Limit() != 10 || a.Allows(10, epoch) || !a.Allows(9, epoch) {
		t.Errorf("the limit is %d", a.Limit())
	}
}

func TestLimitRisesEverFasterWhileNothingIsRefused(t *testing.T) {
	a := lowered()
	var limits []int
	for next := a.Advance(epoch); !next.IsZero(); next = a.Advance(next) {
		limits = append(limits, a.Limit())
	}
	if want := []int{10, 11, 13, 17, 25, 41, 73, 100}; !slices.Equal(limits, want) {
		t.Errorf("limits = %v, want %v", limits, want)
	}
}

func TestRefusedProbesComeEverMoreSlowly(t *testing.T) {
	a, now := lowered(), epoch
	var wait time.Duration
	for range 15 {
		next := a.Advance(now)
		if next.Sub(now) != min(max(2*wait, shortestWait), longestWait) {
			t.Fatalf("a wait of %v follows one of %v", next.Sub(now), wait)
		}
		wait, now = next.Sub(now), next
		a.Advance(now)
		probe := a.Start(10, now)
		if a.Refused(probe, 10, time.Millisecond, 0, now); !probe.AtLimit() || a.Limit() != 10 || !a.Full() {
			t.Fatalf("after the probe %+v the limit is %d", probe, a.Limit())
		}
	}
}

func TestOnlyAMajorityOfRefusalsLowersTheLimit(t *testing.T) {
	a := New(20, dice())
	for range 10 {
		for range 2 {
			a.Succeeded(a.Start(19, epoch), 19, time.Second, epoch)
		}
		a.Refused(a.Start(19, epoch), 19, time.Millisecond, 0, epoch)
	}
	if a.Limit() != 20 {
		t.Errorf("a third of the calls were refused, and the limit is %d", a.Limit())
	}
	for range 2 {
		a.Refused(a.Start(19, epoch), 19, time.Millisecond, 0, epoch)
	}
	if a.Limit() != 19 {
		t.Errorf("most were refused, and the limit is %d", a.Limit())
	}
}

func TestOnlyAMajorityOfTimeoutsUnderLoadHalvesTheLimit(t *testing.T) {
	for running, want := range map[int][]int{0: {20, 20, 20, 20}, 19: {20, 20, 10, 9}} {
		a := New(20, dice())
		var limits []int
		for range want {
			a.TimedOut(a.Start(running, epoch), running, time.Minute, epoch.Add(time.Minute))
			limits = append(limits, a.Limit())
		}
		if !slices.Equal(limits, want) {
			t.Errorf("beside %d others the limits are %v, want %v", running, limits, want)
		}
	}
}

// crowdedOut is a limit whose lone calls were mostly refused, until it began to pace them.
func crowdedOut() (*Adaptive, time.Time) {
	a, now := New(20, dice()), epoch
	for a.Paced().IsZero() {
		a.Succeeded(a.Start(0, now), 0, time.Second, now)
		for range 8 {
			now = now.Add(time.Second)
			a.Refused(a.Start(0, now), 0, time.Millisecond, 0, now)
		}
	}
	return a, a.Paced()
}

func TestAPaceThatAFleetCausedEndsSoonAfterTheFleetHasGone(t *testing.T) {
	a, began := crowdedOut()
	now := began
	for !a.Paced().IsZero() {
		if a.Advance(now); !a.Allows(0, now) {
			t.Fatalf("after %v the place of a call that succeeded stays empty", now.Sub(began))
		}
		call := a.Start(0, now)
		now = now.Add(time.Second)
		a.Succeeded(call, 0, time.Second, now)
	}
	if took := now.Sub(began); took > 30*time.Second {
		t.Errorf("the pace lasted for %v of successes", took)
	}
}

func TestACallThatIsRefusedAheadOfThePaceDoesNotMoveIt(t *testing.T) {
	a, now := crowdedOut()
	call := a.Start(0, now)
	due := a.Paced()
	now = now.Add(time.Second)
	a.Succeeded(call, 0, time.Second, now)
	if a.Refused(a.Start(0, now), 0, time.Millisecond, 0, now); !a.Paced().Equal(due) {
		t.Errorf("the next call is due in %v, want %v", a.Paced().Sub(now), due.Sub(now))
	}
	a.Succeeded(a.Start(0, due), 0, time.Second, due.Add(time.Second))
	if a.Allows(0, due.Add(time.Second)) {
		t.Error("the next call is ahead of the pace again")
	}
}

func dice() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }
