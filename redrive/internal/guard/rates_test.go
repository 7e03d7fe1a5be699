package guard

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// The guard was tuned on the default seeds, so published rates come from others.
var (
	firstSeed = flag.Uint64("first-seed", 0, "seed of the first simulated redrive")
	runsFlag  = flag.Int("runs", 200, "simulated redrives for each condition")
)

func defaults() Config {
	return Config{Rate: 10, MaxBacklog: 1000, Tolerance: 0.1, Settle: time.Minute}
}

func randomLag(rng *rand.Rand) lag {
	return lag{seconds: rng.IntN(61), stepped: rng.IntN(2) == 0, phase: rng.IntN(60)}
}

// conditions are the rows of the table in docs/design-notes.md.
var conditions = []struct {
	name  string
	apply []func(*world)
	// The most, in percent of the default runs, that the counts may stop wrongly.
	falseStops float64
}{
	{"fresh counts", nil, 0},
	{"counts lag together", all(lagTogether), 0},
	{"counts lag apart", all(lagApart), 0},
	{"background failures", all(addBackground), 0},
	{"long backoff", all(addBackoff), 0},
	{"circuit breaker", all(addBreaker), 0},
	{"delay", all(addDelay), 0},
	{"lag apart, background, backoff", all(lagApart, addBackground, addBackoff), 1},
	{"tide", all(addBackground, addTide), 30},
	{"100 only: lag apart, backoff", all(shorten, lagApart, addBackoff), 0},
	{"100 only: lag apart, breaker", all(shorten, lagApart, addBreaker), 0},
	{"100 only: lag apart, background", all(shorten, lagApart, addBackground), 0},
	{"100 only: lag apart, tide, backoff", all(shorten, lagApart, addBackground, addTide, addBackoff), 30},
}

func all(changes ...func(*world)) []func(*world) { return changes }

func shorten(w *world) { w.deadLetters = 100 }

func reportAll(w *world) { w.reported = 1 }

func reportHalf(w *world) { w.reported = 0.5 }

func addTide(w *world) { w.tide, w.tidePhase = 20+w.rng.IntN(581), w.rng.Float64() }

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
	return end.status.Pause != PauseSettling || slices.Contains([]Outcome{Bounced, Stalled, Failing, LeftBehind}, end.outcome)
}

// rates are percentages of the runs, but for moved.
type rates struct {
	falseStops, unsure, paused float64 // with a fixed consumer
	misses, quiet              float64 // with a broken one
	moved                      []int   // to the broken one, sorted
}

func measureRates(runs int, changes ...func(*world)) (r rates) {
	count := func(share *float64, is bool) {
		if is {
			*share += 100 / float64(runs)
		}
	}
	for i := range runs {
		seed := *firstSeed + uint64(i)
		fixed, broken := randomWorld(seed, 0.02, changes).run(defaults()), randomWorld(seed, 1, changes).run(defaults())
		count(&r.falseStops, stopped(fixed))
		count(&r.unsure, fixed.outcome != Healthy && !stopped(fixed))
		count(&r.paused, len(fixed.pauses) > 0 && fixed.pauses[0] != PauseSettling)
		count(&r.misses, broken.outcome == Healthy)
		count(&r.quiet, broken.outcome != Healthy && !stopped(broken))
		r.moved = append(r.moved, broken.moved)
	}
	slices.Sort(r.moved)
	return r
}

func (r rates) String() string {
	return fmt.Sprintf("fixed: %.2f%% stopped, %.2f%% inconclusive, %.0f%% paused; broken: %.2f%% healthy, %.2f%% inconclusive and not stopped, moved %d (median), %d (95th percentile)",
		r.falseStops, r.unsure, r.paused, r.misses, r.quiet, r.moved[len(r.moved)/2], r.moved[len(r.moved)*95/100])
}

func TestErrorRatesStayWithinTheirBounds(t *testing.T) {
	for _, c := range conditions {
		counts := measureRates(*runsFlag, c.apply...)
		outcomes := measureRates(*runsFlag, slices.Concat(c.apply, all(reportAll))...)
		mixed := measureRates(*runsFlag/5, slices.Concat(c.apply, all(reportHalf))...)
		t.Logf("%s\ncounts:   %v\noutcomes: %v\nhalf:     %v", c.name, counts, outcomes, mixed)
		if counts.misses+outcomes.misses+mixed.misses > 0 {
			t.Errorf("%s: a broken redrive was called healthy", c.name)
		}
		if outcomes.falseStops+outcomes.unsure >= 1 || outcomes.quiet > 0 {
			t.Errorf("%s: with outcomes, want under 1%% of fixed redrives without a healthy verdict, and every broken one stopped", c.name)
		}
		if *firstSeed == 0 && counts.falseStops > c.falseStops {
			t.Errorf("%s: %.1f%% false stops by counts, want at most %v%%", c.name, counts.falseStops, c.falseStops)
		}
	}
}
