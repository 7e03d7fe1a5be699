package simulation

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/store/memory"
)

var (
	firstSeed = flag.Uint64("first-seed", 1, "the seed to begin with")
	seeds     = flag.Uint64("seeds", 200, "how many seeds to run")
)

// These tests make much garbage and keep little, so collecting less often saves time.
func TestMain(m *testing.M) {
	debug.SetGCPercent(400)
	m.Run()
}

// patience is far more than any scenario needs.
const patience = 4 * time.Hour

// world is one run of a scenario.
type world struct {
	scenario
	t         *testing.T
	began     time.Time
	env       *emulatortest.Env
	queue     *emulatortest.Queue
	records   worker.Store
	processes sync.WaitGroup

	inUse      atomic.Int64 // of the downstream's capacity
	stepsAside stepsAside

	fleetMu sync.Mutex
	fleet   []*process
	ended   bool

	mu    sync.Mutex
	fates []fate
}

func (w *world) now() time.Duration { return time.Since(w.began) }

// A seed fixes the scenario but not Go's scheduling, so a rare failure may need
// several runs of its seed. A goroutine left behind fails its synctest bubble.
func TestFleetLosesNothing(t *testing.T) {
	count := *seeds
	if testing.Short() {
		count /= 5
	}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			t.Parallel()
			dice := rand.New(rand.NewPCG(seed, 0))
			s := newScenario(dice)
			if !t.Run("run", func(t *testing.T) { synctest.Test(t, func(t *testing.T) { simulate(t, s, dice) }) }) {
				t.Logf("%v\nrepeat with: scripts/simulate 1 %d -count 100", s, seed)
			}
		})
	}
}

func simulate(t *testing.T, s scenario, dice *rand.Rand) {
	w := &world{scenario: s, t: t, began: time.Now(), fates: make([]fate, len(s.messages))}
	w.env = emulatortest.Start(t, emulator.Options{Latency: s.latency, Seed: dice.Uint64()})
	name := "jobs"
	if s.fifo {
		name += ".fifo"
	}
	w.queue = w.env.Queue(name, emulatortest.QueueOptions{Visibility: s.visibility, MaxReceives: s.maxReceives})
	if s.store {
		w.records = memory.New()
	}
	w.env.SetFaults(func(call emulator.Call) emulator.Fault { return s.fault(dice, call, w.now()) })

	w.fleet = make([]*process, s.workers)
	for place := range s.workers {
		w.restart(place, false)
	}
	w.play()
	for w.queue.Len() > 0 && w.now() < patience && !t.Failed() {
		time.Sleep(time.Second)
		w.checkDeadLetters()
	}
	left := w.queue.Messages()
	w.fleetMu.Lock()
	w.ended = true
	w.fleetMu.Unlock()
	for place := range s.workers {
		w.restart(place, false)
	}
	w.processes.Wait()
	if len(left) > 0 {
		t.Fatalf("%d messages are still in the queue after %v, such as %+v", len(left), w.now(), left[0])
	}
	w.checkDeadLetters()
	w.checkEnd()
}

// play sends the messages and restarts the workers, each at its time.
func (w *world) play() {
	type cue struct {
		at time.Duration
		do func()
	}
	var cues []cue
	for n, m := range w.messages {
		cues = append(cues, cue{m.sentAt, func() { w.queue.SendMessages(emulator.Message{Body: strconv.Itoa(n), GroupID: m.group}) }})
	}
	for _, r := range w.restarts {
		cues = append(cues, cue{r.at, func() { w.restart(r.worker, r.crash) }})
	}
	slices.SortStableFunc(cues, func(a, b cue) int { return cmp.Compare(a.at, b.at) })
	for _, c := range cues {
		time.Sleep(c.at - w.now())
		c.do()
	}
}
