package breaker

import (
	"fmt"
	"testing"
	"time"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func start(b *Breaker) Ticket {
	b.Spend(false)
	return b.Issue()
}

func fail(b *Breaker, id string) bool {
	call := start(b)
	return b.Failed(Failure{MessageID: id, Call: call, FirstCall: call}, epoch)
}

func trip(t *testing.T, b *Breaker) (failures int) {
	t.Helper()
	for failures = 1; !fail(b, fmt.Sprint(failures)); failures++ {
		if failures > 100 {
			t.Fatal("the breaker never trips")
		}
	}
	return failures
}

func TestOnlyDifferentMessagesCount(t *testing.T) {
	b := New(5)
	for range 20 {
		fail(b, "same")
	}
	if got := trip(t, b); got != 4 {
		t.Errorf("tripped after %d others, want 4", got)
	}
}

func TestSuspectsDoNotCount(t *testing.T) {
	b := New(1)
	first := start(b)
	b.Succeeded(start(b), epoch)
	if b.Failed(Failure{MessageID: "m", Call: start(b), FirstCall: first}, epoch) {
		t.Error("a message that failed while another succeeded tripped the breaker")
	}
}

func TestSuccessFromBeforeTheOutageDoesNotCloseIt(t *testing.T) {
	b := New(5)
	early := start(b)
	trip(t, b)
	if b.Succeeded(early, epoch) || !b.Succeeded(start(b), epoch) {
		t.Error("want the later success to close it, and only that")
	}
}

func TestSamplesAndCooldownsGrowToTheirCaps(t *testing.T) {
	b := New(5)
	trip(t, b)
	now := epoch
	for i, want := range []struct{ sample, least, most int }{
		{12, 1, 2}, {24, 2, 3}, {36, 4, 5}, {48, 8, 10}, {60, 16, 20}, {72, 27, 30}, {84, 27, 30}, {96, 27, 30}, {100, 27, 30}, {100, 27, 30},
	} {
		next := b.Next(now)
		if wait := int(next.Sub(now).Seconds()); wait < want.least || wait > want.most || b.RoundDue(next.Add(-1)) {
			t.Errorf("round %d comes after %d s", i, wait)
		}
		now = next
		if b.StartRound(now); b.Fresh() != want.sample {
			t.Errorf("round %d samples %d, want %d", i, b.Fresh(), want.sample)
		}
		for b.Fresh() > 0 {
			fail(b, "m")
		}
	}
}

func TestSlowStartIsShorterAfterAShortOutage(t *testing.T) {
	for outage, want := range map[time.Duration]time.Duration{4 * time.Second: 800 * time.Millisecond, time.Hour: 2 * time.Second} {
		b := New(5)
		trip(t, b)
		b.StartRound(epoch)
		b.StartRound(epoch)
		closed := epoch.Add(outage)
		b.Succeeded(start(b), closed)
		got := []int{b.Slots(64, closed), b.Slots(64, closed.Add(want-1)), b.Slots(64, closed.Add(want))}
		if fmt.Sprint(got) != "[4 32 64]" {
			t.Errorf("after an outage of %v: slots at the start of %v, just before its end and at its end = %v", outage, want, got)
		}
	}
}

func TestFalseAlarmsRaiseTheThresholdForAWhile(t *testing.T) {
	b := New(5)
	for _, want := range []int{5, 10, 20, 20} {
		if got := trip(t, b); got != want {
			t.Errorf("tripped after %d failures, want %d", got, want)
		}
		b.Succeeded(start(b), epoch)
	}
	if got := b.runNeeded(epoch.Add(5 * time.Minute)); got != 5 {
		t.Errorf("five minutes later the threshold is %d", got)
	}
}

func TestRealOutageLeavesTheThresholdAlone(t *testing.T) {
	b := New(5)
	trip(t, b)
	b.StartRound(epoch)
	b.StartRound(epoch)
	b.Succeeded(start(b), epoch)
	if got := trip(t, b); got != 5 {
		t.Errorf("tripped after %d failures, want 5", got)
	}
}
