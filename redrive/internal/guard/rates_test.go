package guard

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// The guard was tuned on the default seeds, so published rates come from others.
var (
	firstSeed = flag.Uint64("first-seed", 0, "seed of the first simulated redrive")
	runsFlag  = flag.Int("runs", 500, "simulated redrives for each condition")
)

func defaults() Config {
	return Config{Rate: 10, MaxBacklog: 1000, Tolerance: 0.1, Settle: time.Minute}
}

func randomLag(rng *rand.Rand) lag {
	return lag{seconds: rng.IntN(61), stepped: rng.IntN(2) == 0, phase: rng.IntN(60)}
}

// conditions are the rows of the table in docs/redrive.md.
var conditions = []struct {
	name  string
	apply []func(*world)
	// The most, in percent of the default runs, that may be stopped wrongly or called healthy wrongly.
	falseStops, misses float64
}{
	{"fresh counts", nil, 0, 0},
	{"counts lag together", all(lagTogether), 0, 0},
	{"counts lag apart", all(lagApart), 0, 0},
	{"background failures", all(addBackground), 0, 0},
	{"long backoff", all(addBackoff), 0, 0},
	{"circuit breaker", all(addBreaker), 0, 0},
	{"delay", all(addDelay), 0, 0},
	{"lag apart, background, backoff", all(lagApart, addBackground, addBackoff), 1, 0},
	{"100 only: lag apart, backoff", all(shorten, lagApart, addBackoff), 0, 0},
	{"100 only: lag apart, breaker", all(shorten, lagApart, addBreaker), 0, 0},
	{"100 only: lag apart, background", all(shorten, lagApart, addBackground), 0, 1},
}

func all(changes ...func(*world)) []func(*world) { return changes }

func shorten(w *world) { w.deadLetters = 100 }

func addBreaker(w *world) { w.breaker = true }

func lagTogether(w *world) {
	l := randomLag(w.rng)
	w.movedLag, w.dlqLag, w.sourceLag = l, l, l
}

func lagApart(w *world) {
	w.movedLag, w.dlqLag, w.sourceLag = randomLag(w.rng), randomLag(w.rng), randomLag(w.rng)
}

func addBackground(w *world) { w.background, w.traffic = 2*w.rng.Float64(), 20*w.rng.Float64() }

func addDelay(w *world) { w.delay = 1 + w.rng.IntN(120) }

func addBackoff(w *world) { w.bounceAfter = 30 + w.rng.IntN(871) }

func randomWorld(seed uint64, failingShare float64, changes []func(*world)) world {
	rng := rand.New(rand.NewPCG(seed, 0))
	w := world{
		deadLetters: 2000,
		failing:     func(int) bool { return rng.Float64() < failingShare },
		bounceAfter: 2,
		handleTime:  rng.IntN(3),
		cancelDelay: rng.IntN(7),
		chases:      rng.IntN(2) == 0,
		rng:         rng,
	}
	for _, change := range changes {
		change(&w)
	}
	return w
}

// stopped reports whether a redrive was cut short or blamed for a failure.
func stopped(end ending) bool {
	return end.status.Pause != PauseSettling || slices.Contains([]Outcome{Bounced, Stalled, LeftBehind}, end.outcome)
}

func TestErrorRatesStayWithinTheirBounds(t *testing.T) {
	runs := *runsFlag
	percent := func(ends []ending, is func(ending) bool) float64 {
		return float64(len(ends)-len(slices.DeleteFunc(slices.Clone(ends), is))) * 100 / float64(runs)
	}
	for _, c := range conditions {
		var fixed, broken []ending
		var moved []int
		for i := range runs {
			seed := *firstSeed + uint64(i)
			fixed = append(fixed, randomWorld(seed, 0.02, c.apply).run(defaults()))
			broken = append(broken, randomWorld(seed, 1, c.apply).run(defaults()))
			moved = append(moved, broken[i].moved)
		}
		slices.Sort(moved)
		falseStops := percent(fixed, stopped)
		unsure := percent(fixed, func(e ending) bool { return e.outcome != Healthy && !stopped(e) })
		paused := percent(fixed, func(e ending) bool { return len(e.pauses) > 0 && e.pauses[0] != PauseSettling })
		misses := percent(broken, func(e ending) bool { return e.outcome == Healthy })
		quiet := percent(broken, func(e ending) bool { return e.outcome != Healthy && !stopped(e) })

		t.Logf("%-31s fixed: %.2f%% stopped, %4.1f%% inconclusive, %2.0f%% paused; broken: %.2f%% healthy, %.2f%% inconclusive and not stopped, moved %d (median), %d (95th percentile)",
			c.name, falseStops, unsure, paused, misses, quiet, moved[runs/2], moved[runs*95/100])
		if *firstSeed == 0 && (falseStops > c.falseStops || misses > c.misses) {
			t.Errorf("%s: %.1f%% false stops and %.1f%% misses, want at most %v%% and %v%%", c.name, falseStops, misses, c.falseStops, c.misses)
		}
	}
}
