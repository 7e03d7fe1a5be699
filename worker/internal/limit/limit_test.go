package limit

import (
	"slices"
	"testing"
	"time"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// lowered is a limit of 100 whose downstream took ten calls and refused the rest.
func lowered() *Adaptive {
	a := New(100)
	var calls []Call
	for running := range 30 {
		calls = append(calls, a.Start(running))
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
		probe := a.Start(10)
		if a.Refused(probe, 10, time.Millisecond, 0, now); !probe.AtLimit() || a.Limit() != 10 || !a.Full() {
			t.Fatalf("after the probe %+v the limit is %d", probe, a.Limit())
		}
	}
}

func TestRefusalAmongSuccessesIsTestedBeforeItIsBelieved(t *testing.T) {
	a := New(20)
	a.Succeeded(a.Start(19), 19, time.Second, epoch)
	first := a.Start(19)
	if a.Refused(first, 19, time.Millisecond, 0, epoch); a.Limit() != 20 || first.AtLimit() {
		t.Errorf("one refusal of %+v makes the limit %d", first, a.Limit())
	}
	if a.Refused(a.Start(19), 19, time.Millisecond, 0, epoch); a.Limit() != 19 {
		t.Errorf("a second makes it %d", a.Limit())
	}
}

func TestRetestsThatPassShortenTheWait(t *testing.T) {
	a, now := lowered(), epoch
	for range 15 {
		now = a.Advance(now)
		a.Advance(now)
		a.Refused(a.Start(10), 10, time.Millisecond, 0, now)
	}
	a.Succeeded(a.Start(9), 9, time.Minute, now)
	for range 3 {
		a.Refused(a.Start(9), 9, time.Millisecond, 0, now)
		a.Succeeded(a.Start(9), 9, time.Minute, now)
	}
	if a.wait != longestWait/8 {
		t.Errorf("the wait is %v", a.wait)
	}
}

func TestOnlyRepeatedTimeoutsUnderLoadLowerTheLimit(t *testing.T) {
	a := New(20)
	var limits []int
	for _, running := range []int{0, 0, 19, 19, 4} {
		a.TimedOut(a.Start(running), running, time.Minute, epoch)
		limits = append(limits, a.Limit())
	}
	if want := []int{20, 20, 20, 19, 4}; !slices.Equal(limits, want) {
		t.Errorf("limits = %v, want %v", limits, want)
	}
}
