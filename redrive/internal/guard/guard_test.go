package guard

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sqsward/sqsward/internal/test/property"
)

func TestScenarios(t *testing.T) {
	minuteOld := lag{seconds: 60}
	uninterrupted := func(e ending) bool { return len(e.rates) == 1 }
	for _, test := range []struct {
		name      string
		world     world
		configure func(*Config)
		want      Outcome
		mostMoved int // zero means that all must move
		check     func(ending) bool
	}{
		{
			name:  "a fixed consumer is never interrupted",
			world: world{deadLetters: 600, failing: never, handleTime: 1},
			want:  Healthy, check: func(e ending) bool { return len(e.pauses) == 0 && e.seconds < 70 },
		},
		{
			name:  "hopeless messages at the head of the queue are passed over",
			world: world{deadLetters: 1000, failing: func(nth int) bool { return nth < 10 }, bounceAfter: 1},
			want:  Healthy, check: func(e ending) bool { return len(e.pauses) == 0 && e.status.CameBack == 10 },
		},
		{
			name:  "a good start does not hide a bad end",
			world: world{deadLetters: 50_000, failing: func(nth int) bool { return nth >= 20_000 }, bounceAfter: 2, cancelDelay: 3},
			want:  Bounced, mostMoved: 20_200,
		},
		{
			name:  "a third failing is too many",
			world: world{deadLetters: 2000, failing: func(nth int) bool { return nth%3 == 0 }, bounceAfter: 2},
			want:  Bounced, mostMoved: 200,
		},
		{
			name:  "a third in long backoff is too many",
			world: world{deadLetters: 2000, failing: func(nth int) bool { return nth%3 == 0 }, bounceAfter: 900},
			want:  Stalled, mostMoved: 200,
		},
		{
			name:  "a breaker that opens near the end is not healthy",
			world: world{deadLetters: 1000, failing: func(nth int) bool { return nth >= 960 }, breaker: true},
			want:  Unfinished,
		},
		{
			name:  "a slow handler is waited for, and then trusted",
			world: world{deadLetters: 3000, failing: never, handleTime: 30},
			want:  Healthy, check: func(e ending) bool { return len(e.pauses) <= 3 },
		},
		{
			name:      "a slow consumer lowers the rate",
			world:     world{deadLetters: 3000, failing: never, capacity: 15},
			configure: func(c *Config) { c.Rate, c.MaxBacklog = 40, 100 },
			want:      Healthy, check: func(e ending) bool { return slices.Equal(e.rates, []int{40, 20, 10}) && e.backlog < 150 },
		},
		{
			name:      "a ramp does not outrun its consumer",
			world:     world{deadLetters: 5000, failing: never, capacity: 30},
			configure: func(c *Config) { c.MaxRate, c.MaxBacklog = 500, 300 },
			want:      Healthy, check: func(e ending) bool { return slices.Max(e.rates) <= 80 },
		},
		{
			name:  "a backlog that is there already must drain first",
			world: world{deadLetters: 100, failing: never, waiting: 5000, absentUntil: longestRun},
			want:  Unconsumed, check: func(e ending) bool { return len(e.rates) == 0 }, mostMoved: 1,
		},
		{
			name:  "messages behind a shrinking backlog have not been tried",
			world: world{deadLetters: 50, failing: func(nth int) bool { return nth >= 900 }, waiting: 900, capacity: 5},
			want:  Unfinished,
		},
		{
			name:  "a backlog that only goes into backoff is not being finished",
			world: world{deadLetters: 20, failing: always, bounceAfter: 900, waiting: 900, capacity: 5},
			want:  Stalled,
		},
		{
			name:  "delayed messages are not taken for a consumer that holds them",
			world: world{deadLetters: 600, failing: never, scheduled: 1, absentUntil: longestRun},
			want:  Unconsumed, check: uninterrupted,
		},
		{
			name:  "a fixed consumer behind a delay is never interrupted",
			world: world{deadLetters: 2000, failing: never, delay: 900, traffic: 3},
			want:  Healthy, check: uninterrupted,
		},
		{
			name:  "messages that are all still delayed get no early verdict",
			world: world{deadLetters: 100, failing: always, bounceAfter: 2, delay: 900},
			want:  Bounced,
		},
		{
			name:  "a broken consumer is stopped once the delay is over",
			world: world{deadLetters: 5000, failing: always, bounceAfter: 2, delay: 90},
			want:  Bounced, mostMoved: 1000,
		},
		{
			name:  "a good canary is waited for through a delay",
			world: world{deadLetters: 200, canary: 10, failing: never, delay: 900},
			want:  Healthy,
		},
		{
			name:  "a bad canary is waited for through a delay",
			world: world{deadLetters: 200, canary: 10, failing: always, bounceAfter: 2, delay: 900},
			want:  Bounced, mostMoved: 10,
		},
		{
			name:  "dead letters that expire do not stop the rest from being saved",
			world: world{deadLetters: 2000, expiring: 1000, expireAt: 20, failing: never},
			want:  Healthy, mostMoved: 1000,
			check: func(e ending) bool {
				return uninterrupted(e) && e.moved == 1000 && e.status.Vanished >= 950 && e.status.Vanished <= 1000
			},
		},
		{
			name:  "dead letters that expire do not hide bounces",
			world: world{deadLetters: 5000, expiring: 2000, expireAt: 20, failing: func(nth int) bool { return nth >= 300 }, bounceAfter: 2},
			want:  Bounced, mostMoved: 500,
		},
		{
			name:  "a task that outruns its rate behind a stale count has lost nothing",
			world: world{deadLetters: 300, overspeed: 290, failing: never, handleTime: 1, movedLag: minuteOld},
			want:  Healthy, check: func(e ending) bool { return e.status.Vanished == 0 && e.status.Moved == 300 },
		},
		{
			name:  "a task that overstates its work does not hide bounces",
			world: world{deadLetters: 2000, toMove: 3200, failing: always, bounceAfter: 2, chases: true},
			want:  Bounced, mostMoved: 100,
		},
		{
			name:  "a depth that was too low gives way to the task's count",
			world: world{deadLetters: 2000, toMove: 2000, uncounted: 1500, failing: never},
			want:  Healthy,
		},
		{
			name:  "a stale depth is not taken for bounces",
			world: world{deadLetters: 5000, failing: never, dlqLag: minuteOld},
			want:  Healthy, check: func(e ending) bool { return len(e.rates) == 2 && e.status.CameBack == 0 },
		},
		{
			name:  "stale counts do not let a task chase bounces round",
			world: world{deadLetters: 100, failing: always, bounceAfter: 2, chases: true, movedLag: minuteOld, dlqLag: minuteOld, sourceLag: minuteOld},
			want:  Bounced, mostMoved: 170,
		},
		{
			name:  "stale counts do not pass a bad canary",
			world: world{deadLetters: 2000, canary: 10, failing: always, bounceAfter: 2, dlqLag: minuteOld, sourceLag: minuteOld},
			want:  Bounced, mostMoved: 10,
		},
		{
			name:  "a canary in long backoff has not passed",
			world: world{deadLetters: 2000, canary: 10, failing: always, bounceAfter: 900},
			want:  Stalled, mostMoved: 10,
		},
		{
			name:  "a canary cannot be judged amid many other failures",
			world: world{deadLetters: 2000, canary: 10, failing: always, bounceAfter: 2, background: 5},
			want:  TooManyOtherFailures, mostMoved: 10,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			cfg := defaults()
			if test.configure != nil {
				test.configure(&cfg)
			}
			end := test.world.run(cfg)
			movedWrongly := end.moved > test.mostMoved
			if test.mostMoved == 0 {
				movedWrongly = end.moved != test.world.deadLetters
			}
			if end.outcome != test.want || movedWrongly || test.check != nil && !test.check(end) {
				t.Errorf("got %+v, want outcome %d", end, test.want)
			}
		})
	}
}

func TestFewMessagesInABusyQueueGetNoVerdictByChance(t *testing.T) {
	for seed := range uint64(50) {
		for name, failing := range map[string]func(int) bool{"fixed": never, "in long backoff": always} {
			w := world{deadLetters: 5, traffic: 200, failing: failing, bounceAfter: 600, rng: rand.New(rand.NewPCG(seed, 0))}
			if end := w.run(defaults()); end.outcome != TooMuchOtherTraffic {
				t.Errorf("seed %d, %s: got %+v, want outcome %d", seed, name, end, TooMuchOtherTraffic)
			}
		}
	}
}

func TestEveryRedriveEndsAndKeepsToItsRates(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		changes := conditions[rapid.IntRange(0, len(conditions)-1).Draw(t, "conditions")].apply
		w := randomWorld(rapid.Uint64().Draw(t, "seed"), rapid.SampledFrom([]float64{0, 0.05, 0.5, 1}).Draw(t, "failing"), changes)
		w.deadLetters = rapid.IntRange(1, 1500).Draw(t, "dead letters")
		w.canary = min(w.deadLetters, rapid.SampledFrom([]int{0, 1, 10}).Draw(t, "canary"))
		w.capacity = rapid.SampledFrom([]int{0, 3, 50}).Draw(t, "capacity")
		w.delay = rapid.SampledFrom([]int{0, 0, 30}).Draw(t, "delay")
		w.reported = rapid.SampledFrom([]float64{0, 0.5, 1}).Draw(t, "reported")
		cfg := Config{
			Rate:       rapid.IntRange(1, 200).Draw(t, "rate"),
			MaxRate:    rapid.SampledFrom([]int{0, 200, 500}).Draw(t, "max rate"),
			MaxBacklog: rapid.IntRange(1, 1000).Draw(t, "max backlog"),
			Tolerance:  rapid.SampledFrom([]float64{0, 0.1, 1}).Draw(t, "tolerance"),
			Settle:     time.Duration(rapid.IntRange(1, 60).Draw(t, "settle")) * time.Second,
		}

		end := w.run(cfg)
		if end.outcome == 0 {
			t.Fatalf("no verdict: %+v", end)
		}
		if end.status.Vanished > 0 {
			t.Fatalf("nothing expired, but got %+v", end)
		}
		for _, rate := range end.rates {
			if rate < 1 || rate > max(cfg.Rate, cfg.MaxRate) {
				t.Fatalf("rates %v leave their bounds", end.rates)
			}
		}
	})
}
