package lanes

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sqsward/sqsward/worker/internal/breaker"
)

// driver's messages are named like "a1", where the letter is the partition.
type driver struct {
	*Set[string]
	now time.Time
}

func newDriver(messages string) *driver {
	d := &driver{Set: New[string](Settings{Concurrency: 10, Threshold: 2, MaxHold: time.Hour}), now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	for message := range strings.FieldsSeq(messages) {
		l := d.Join(message[:1], d.now)
		l.Waiting = append(l.Waiting, message)
	}
	return d
}

// run runs all that may start, one at a time, and fails the partitions that are down.
func (d *driver) run(down string) string {
	var ran []string
	d.Advance(d.now)
	for {
		message, ok := d.Next(d.now, func(string) bool { return true })
		if !ok {
			return strings.Join(ran, " ")
		}
		ran = append(ran, message)
		l := d.byKey[message[:1]]
		l.Waiting = slices.Delete(l.Waiting, 0, 1)
		call := d.Start(l, false, true)
		d.End(l, call)
		if strings.Contains(down, l.Key) {
			d.Failed(l, call, Failure{Failure: breaker.Failure{MessageID: message, Call: call.Ticket, FirstCall: call.Ticket}}, d.now)
		} else {
			d.Succeeded(l, call, time.Millisecond, 0, d.now)
		}
	}
}

func TestLanesTakeTurns(t *testing.T) {
	if got := newDriver("a1 a2 a3 b1 c1 c2").run(""); got != "a1 b1 c1 a2 c2 a3" {
		t.Errorf("ran %s", got)
	}
}

func TestPartitionThatIsDownWaitsForItsTrial(t *testing.T) {
	d := newDriver("a1 a2 a3 a4 b1 b2 b3")
	if got := d.run("a"); got != "a1 b1 a2 b2 b3" || d.Breaker.Tripped() || d.Waiting(d.now) != 0 {
		t.Errorf("ran %s; the worker's breaker is open: %v; %d stand in the way of intake", got, d.Breaker.Tripped(), d.Waiting(d.now))
	}
	d.now = d.Advance(d.now)
	if got := d.run(""); got != "a3 a4" || d.byKey["a"].Open() {
		t.Errorf("after the cool-down ran %s", got)
	}
}

func TestWorkersBreakerOpensUnlessOnePartitionOfSeveralExplainsIt(t *testing.T) {
	for messages, want := range map[string]bool{"a1 a2 a3": true, "a1 a2 a3 b1 b2": true, "c1 a1 a2 a3": false} {
		d := newDriver(messages)
		if d.run("ab"); d.Breaker.Tripped() != want {
			t.Errorf("with %s it is open: %v", messages, !want)
		}
	}
}

func TestLanesAreBounded(t *testing.T) {
	d := newDriver("")
	first := d.Join("first", d.now)
	for i := range maxLanes - 1 {
		d.Join(strconv.Itoa(i), d.now)
	}
	if l := d.Join("one too many", d.now); l.Key != "" {
		t.Errorf("it got the lane %q", l.Key)
	}
	d.Leave(first)
	d.Leave(d.byKey[""])
	if l := d.Join("later", d.now); l.Key != "later" {
		t.Errorf("once there is room it got the lane %q", l.Key)
	}
}
