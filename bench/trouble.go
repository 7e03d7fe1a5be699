package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// scaledPatience stands for sqsward's 15 minutes, and a trial's other long times are scaled with it.
	scaledPatience = time.Minute
	// budgetBurst is the provider's minute, scaled: how much unused budget it saves up.
	budgetBurst = 4 * time.Second
	// overtime is how long after its horizon a trial is ended, unless its scene says otherwise.
	overtime = 2 * time.Minute
)

// scene is some traffic, and a handler that is in trouble. The clock starts at the first send.
type scene struct {
	messages, perSecond  int // a rate of zero sends all at once
	workers, concurrency int // zero means one worker, and ten slots each
	delay                time.Duration
	limit                time.Duration

	// Calls get this status until the trouble ends. A 500 takes as long as a success, and any other comes at once.
	status  int
	lasts   time.Duration // zero is for ever
	every   int           // only each so-manyth message is affected
	only    int           // only this message is, and it is a bad one
	spared  float64       // this share of the calls succeed all the same
	slow    time.Duration // in place of a status: the time that an affected message takes
	deploys int           // how many times in the trouble each worker is replaced

	// Calls beyond these get 429.
	capacity int // at once
	budget   int // tokens a second; a message costs as many as it has bytes
}

func (s scene) slots() int { return cmp.Or(s.capacity, cmp.Or(s.workers, 1)*cmp.Or(s.concurrency, 10)) }

func (s scene) chosen(id int) bool { return id%cmp.Or(s.every, 1) == 0 && id == cmp.Or(s.only, id) }

func (s scene) affected(id int, at time.Duration) bool {
	return s.chosen(id) && (s.lasts == 0 || at < s.lasts)
}

// due is when a message is sent.
func (s scene) due(id int) time.Duration {
	if s.perSecond == 0 {
		return 0
	}
	return time.Duration(id) * time.Second / time.Duration(s.perSecond)
}

func (s scene) takes(id int) time.Duration {
	if s.chosen(id) {
		return cmp.Or(s.slow, s.delay)
	}
	return s.delay
}

// size is from 500 to 3,500 bytes under a budget, and the same in every trial.
func (s scene) size(id int) int {
	if s.budget == 0 {
		return bodyBytes
	}
	return 500 + rand.New(rand.NewPCG(uint64(id), 0)).IntN(3001)
}

// horizon is when a consumer that wasted nothing would have done all the work.
func (s scene) horizon() time.Duration {
	var work, budgeted time.Duration
	for id := 1; id <= s.messages; id++ {
		work += s.takes(id)
		if s.budget > 0 {
			budgeted += time.Duration(s.size(id)) * time.Second / time.Duration(s.budget)
		}
	}
	work /= time.Duration(s.slots())
	if s.every == 0 { // no other work can fill the slots meanwhile
		work += time.Duration(float64(s.lasts) * (1 - s.spared))
	}
	return max(work, s.due(s.messages)+s.delay, budgeted+s.delay)
}

// settings tell sqsward the whole budget, and each of the others its own part.
func (s scene) settings(dir string) []string {
	env := []string{"SQSWARD_RETRY_PATIENCE=" + scaledPatience.String(), "BENCH_SLOW_JOBS=1"}
	if s.budget == 0 {
		return env
	}
	return append(env, "SQSWARD_STORE_URL=sqlite:"+filepath.Join(dir, "shared.db"),
		fmt.Sprintf(`SQSWARD_LIMITS=[{"name":"tokens","rate":"%d/s","cost":".tokens"}]`, s.budget),
		fmt.Sprintf("BENCH_BYTES_PER_SECOND=%d", s.budget/cmp.Or(s.workers, 1)))
}

// stage plays a scene's handler for all the workers of one trial.
type stage struct {
	scene
	tokens *rate.Limiter

	mu              sync.Mutex
	began           time.Time
	started         map[int]time.Duration // when each message's first successful call began
	running, wasted int
}

func (st *stage) respond(c call) int {
	status := st.admit(c.id)
	if status == http.StatusOK || status == http.StatusInternalServerError {
		time.Sleep(st.takes(c.id))
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	if status == http.StatusOK {
		st.running--
	}
	return status
}

func (st *stage) admit(id int) (status int) {
	st.mu.Lock()
	defer st.mu.Unlock()
	now := time.Since(st.began)
	switch {
	case st.status != 0 && st.affected(id, now) && rand.Float64() >= st.spared:
		st.wasted++
		return st.status
	case st.capacity > 0 && st.running == st.capacity, st.budget > 0 && !st.tokens.AllowN(time.Now(), st.size(id)):
		st.wasted++
		return http.StatusTooManyRequests
	case st.started[id] > 0:
		st.wasted++
	default:
		st.started[id] = now
	}
	st.running++
	return http.StatusOK
}

func (s scene) measure(ctx context.Context, r *rig) outcome {
	st := &stage{scene: s, started: map[int]time.Duration{}, tokens: rate.NewLimiter(rate.Limit(s.budget), s.budget*int(budgetBurst.Seconds()))}
	workers := make([]process, cmp.Or(s.workers, 1))
	launch := func() process { return r.launch(ctx, cmp.Or(s.concurrency, 10), st.respond, s.settings(r.dir)...) }
	for i := range workers {
		polls := r.polls()
		workers[i] = launch()
		r.await(ctx, "a worker's first poll", func() bool { return r.polls() > polls })
	}
	st.mu.Lock()
	st.began = time.Now()
	st.mu.Unlock()
	r.background.Go(func() {
		for i := 1; i <= s.deploys && ctx.Err() == nil; i++ {
			sleep(ctx, time.Until(st.began.Add(s.lasts*time.Duration(i)/time.Duration(s.deploys+1))))
			for w, old := range workers {
				workers[w] = launch()
				old.stop()
			}
		}
	})
	r.background.Go(func() {
		for id := 1; id <= s.messages && ctx.Err() == nil; id++ {
			sleep(ctx, time.Until(st.began.Add(s.due(id))))
			r.send(1, func(int) string { return newBody(id == s.only, id, s.size(id)) })
		}
	})

	got, limit := outcome{Figures: map[figure]float64{}}, cmp.Or(s.limit, s.horizon()+overtime)
	emptied := within(ctx, limit, 100*time.Millisecond, func() bool {
		over := r.done()+r.dead() >= s.messages && r.waiting() == 0
		if got.Figures[timeToDLQ] == 0 && s.only > 0 && r.badLetters() > 0 {
			got.Figures[timeToDLQ] = (time.Since(st.began) - s.due(s.only)).Seconds()
		}
		return over
	})
	if emptied {
		got.Figures[timeToEmpty] = time.Since(st.began).Seconds()
	} else {
		got.Note = fmt.Sprintf("a trial was ended at its limit of %s, with messages still in the queue", limit.Round(time.Second))
	}
	got.Figures[deadLetters], got.Figures[callsPerMessage] = float64(r.dead()-r.badLetters()), float64(r.sqsCalls())/float64(s.messages)
	st.score(got.Figures)
	return got
}

// score adds the figures that the handler saw.
func (st *stage) score(figures map[figure]float64) {
	st.mu.Lock()
	defer st.mu.Unlock()
	var waits []float64
	var work, done time.Duration
	horizon := st.horizon()
	for id := 1; id <= st.messages; id++ {
		started, succeeded := st.started[id]
		weight := time.Duration(st.size(id))
		work += weight * st.takes(id)
		if succeeded {
			done += weight * max(0, min(st.takes(id), horizon-started))
		} else {
			started = time.Since(st.began)
		}
		if !st.affected(id, st.due(id)) {
			waits = append(waits, (started - st.due(id)).Seconds())
		}
	}
	figures[wastedCalls], figures[shareOfCapacity] = float64(st.wasted), float64(done)/float64(work)
	if slices.Sort(waits); len(waits) > 0 {
		figures[medianWait], figures[longWait] = median(waits), waits[len(waits)*95/100]
	}
}

func (r *rig) badLetters() (count int) {
	for _, m := range r.emu.Messages(r.dlq) {
		if strings.HasPrefix(m.Body, badPrefix) {
			count++
		}
	}
	return count
}
