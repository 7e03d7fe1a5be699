package guard

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/store/evidence"
)

const (
	callTimeout = 15 * time.Second
	// countsInterval is how often SQS's counts are read, and idleInterval how often
	// while only workers' reports are awaited.
	countsInterval = 900 * time.Millisecond
	idleInterval   = 5 * time.Second
)

// destination is a queue that letters go to. For unread letters it is all such queues together.
type destination struct {
	url, name string
	urls      []string // none for a function

	watch    *evidence.Watch // nil without a store
	fleet    evidence.Fleet
	reported bool // some worker has joined the watch
	// pausedAtStart means that the letters are meant to wait there for a resume.
	pausedAtStart bool

	ledger   evidence.Ledger
	messages []evidence.Message
	sent     []bool
	stale    bool // its groups need counting again

	depth, usual queueinfo.Depth // now, and before anything was sent
	counted      bool            // the latest reading succeeded
	blind        bool            // its failures do not go to the dead-letter queue
	delay        time.Duration
	consumed     bool // something has been seen to take messages

	sentAt, changedAt time.Time
	peak, low         int // of its depth since sentAt
	hold              Hold
	past              []past
}

// open passes over a queue that the caller may only send to, and a store that fails.
func (g *Guard) open(ctx context.Context, url string) *destination {
	d := &destination{url: url, name: url, changedAt: time.Now()}
	address, err := queueinfo.ParseURL(url)
	if err != nil {
		return d
	}
	d.name, d.urls, address.Region = address.Name, []string{url}, g.cfg.DLQ.Region
	if queue, err := g.read(ctx, url); err == nil {
		d.see([]queueinfo.Info{queue}, g.cfg.DLQ)
		d.usual = d.depth
	}
	if g.cfg.Store == nil {
		return d
	}
	if d.watch, err = evidence.Open(ctx, board.Of(g.cfg.Store, queueinfo.Info{Address: address, Skew: g.cfg.DLQ.Skew})); err != nil {
		g.warnings = append(g.warnings, "the workers of "+d.name+" cannot be asked to report, so only SQS's approximate counts are available: "+err.Error())
	}
	return d
}

func (d *destination) awaitWorkers(ctx context.Context) error {
	if d.watch == nil {
		return ctx.Err()
	}
	err := d.watch.AwaitWorkers(ctx)
	d.takeReports()
	d.pausedAtStart = d.fleet.Paused
	return err
}

func (d *destination) expect(mark evidence.Mark) {
	if d.watch != nil {
		d.watch.Expect(mark)
	}
}

func (g *Guard) read(ctx context.Context, url string) (queueinfo.Info, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return queueinfo.Read(ctx, g.cfg.Client, url)
}

func (d *destination) see(queues []queueinfo.Info, dlq queueinfo.Info) {
	var names []string
	var depth queueinfo.Depth
	d.blind = false
	for _, queue := range queues {
		depth.Visible += queue.Depth.Visible
		depth.InFlight += queue.Depth.InFlight
		depth.Delayed += queue.Depth.Delayed
		d.blind = d.blind || queue.Redrive == nil || queue.Redrive.DLQ.ARN() != dlq.ARN()
		d.delay, names = max(d.delay, queue.Delay), append(names, queue.Name)
	}
	d.consumed = d.consumed || depth.InFlight > 0 || depth.Visible < d.depth.Visible
	d.name, d.depth, d.counted = strings.Join(names, ", "), depth, true
}

// Observe reads the reports and the counts, and decides anew. After an error it
// has done so without the counts that failed.
func (g *Guard) Observe(ctx context.Context) (err error) {
	var queues map[string]queueinfo.Info
	if time.Since(g.counts.readAt) >= g.countsInterval() {
		queues, err = g.readCounts(ctx)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now = time.Now()
	for _, d := range g.destinations {
		if queues != nil {
			g.takeCounts(d, queues)
		}
		if d.watch != nil {
			d.takeReports()
		}
	}
	if dlq, ok := queues[g.cfg.DLQ.URL]; ok {
		g.counts.dlq = dlq.Depth.Total()
	}
	g.recount()
	g.noteCounts()
	g.setPace()
	g.judge()
	return err
}

func (g *Guard) countsInterval() time.Duration {
	for _, d := range g.destinations {
		if !d.reported || g.now.Sub(d.sentAt) < idleInterval {
			return countsInterval
		}
	}
	return min(idleInterval, g.cfg.Settle/2)
}

func (g *Guard) readCounts(ctx context.Context) (map[string]queueinfo.Info, error) {
	g.counts.readAt = time.Now()
	urls := []string{g.cfg.DLQ.URL}
	for _, d := range g.destinations {
		urls = append(urls, d.urls...)
	}
	slices.Sort(urls)
	urls = slices.Compact(urls)
	found, failures := make([]queueinfo.Info, len(urls)), make([]error, len(urls))
	var calls errgroup.Group
	calls.SetLimit(8)
	for i, url := range urls {
		calls.Go(func() error {
			found[i], failures[i] = g.read(ctx, url)
			return nil
		})
	}
	_ = calls.Wait() // each failure is kept apart
	queues := map[string]queueinfo.Info{}
	for i, url := range urls {
		if failures[i] == nil {
			queues[url] = found[i]
		}
	}
	return queues, cmp.Or(failures...)
}

func (g *Guard) takeCounts(d *destination, queues map[string]queueinfo.Info) {
	var own []queueinfo.Info
	for _, url := range d.urls {
		if queue, ok := queues[url]; ok {
			own = append(own, queue)
		}
	}
	if d.counted = len(own) > 0 && len(own) == len(d.urls); !d.counted {
		return
	}
	d.see(own, g.cfg.DLQ)
	switch total := d.depth.Total(); {
	case total > d.peak && g.now.Sub(d.sentAt) <= g.cfg.Settle: // the count is still catching up
		d.peak, d.low = total, total
	case total < d.low:
		d.low = total
		if !d.reported || d.hold == HoldBacklog {
			d.changedAt = g.now
		}
	}
}

func (d *destination) takeReports() {
	fleet := d.watch.Fleet()
	d.stale = d.stale || !maps.Equal(fleet.Alive, d.fleet.Alive)
	d.fleet, d.reported = fleet, d.reported || len(fleet.Alive) > 0
	for _, report := range d.watch.Take() {
		d.ledger.Add(report)
		d.stale = true
	}
}

// blocked reports whether there are workers, and none is taking messages.
func (d *destination) blocked() bool { return len(d.fleet.Alive) > 0 && !d.fleet.Taking }

// each visits the messages that are known to have been sent.
func (d *destination) each(visit func(evidence.Message, evidence.Report)) {
	d.ledger.Match(d.messages, func(i int, r evidence.Report) {
		if d.sent[i] || r.ID != "" {
			visit(d.messages[i].With(r), r)
		}
	})
}

// recount brings the groups' tallies up to date, and notes what has changed.
func (g *Guard) recount() {
	tallies, running := make([]evidence.Tally, len(g.groups)), make([]int, len(g.groups))
	for _, d := range g.destinations {
		if !d.stale {
			continue
		}
		d.each(func(m evidence.Message, r evidence.Report) {
			tallies[m.Group].Count(evidence.Result(m.Outcome))
			// A second try is worth waiting for, and a third is not.
			if r.Running && d.fleet.Alive[r.Worker] && (r.Result != evidence.Retrying || r.Receive <= 2) {
				running[m.Group]++
			}
		})
	}
	for i, gr := range g.groups {
		if !gr.to.stale {
			continue
		}
		old, t := gr.Tally, tallies[i]
		if t.Sent != old.Sent || t.Unknown != old.Unknown || t.Consumed() != old.Consumed() || t.Failed != old.Failed ||
			(running[i] < gr.running && t.Pending < old.Pending) {
			gr.changedAt, gr.to.changedAt = g.now, g.now
		}
		if t.Consumed() > old.Consumed() || old.Failing() == 0 {
			gr.hopeAt = g.now
		}
		if t.Sent > old.Sent {
			gr.clearSince = time.Time{}
		}
		gr.Tally, gr.running = t, running[i]
	}
	for _, d := range g.destinations {
		d.stale = false
	}
}
