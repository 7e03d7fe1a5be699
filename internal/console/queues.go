package console

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sqsward/sqsward/alarms"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/setup/doctor"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

const (
	queuesShown    = 300
	checkupLife    = 5 * time.Minute
	checkupTimeout = time.Minute
)

type overviewPage struct {
	*counts
	Filter                          string
	Shown                           []*queueView
	Matching                        int
	Dead, Waiting, Firing, Troubled int
}

func (c *Console) overview(r *request) error {
	p := overviewPage{counts: c.watch.look(r.Context()), Filter: strings.TrimSpace(r.FormValue("q"))}
	counted := map[string]bool{} // queues may share a dead-letter queue, and its alarms
	for _, q := range p.Views {
		p.Waiting += q.Waiting()
		if q.DLQ != nil && !counted[q.DLQ.ARN] {
			counted[q.DLQ.ARN] = true
			p.Dead += q.Dead()
		}
		for _, alarm := range q.Alarms {
			if alarm.Firing() && !counted[alarm.Name] {
				counted[alarm.Name] = true
				p.Firing++
			}
		}
		if len(q.Troubles) > 0 {
			p.Troubled++
		}
		if q.matches(p.Filter) {
			p.Shown = append(p.Shown, q)
		}
	}
	p.Matching, p.Shown = len(p.Shown), p.Shown[:min(len(p.Shown), queuesShown)]
	r.page.Tab = "overview"
	return r.render("overview", "Queues", p)
}

// matches looks for every word in the queue's names and troubles.
func (q *queueView) matches(filter string) bool {
	text := q.Name + " " + q.DLQName
	for _, trouble := range q.Troubles {
		text += " " + string(trouble)
	}
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(filter)), func(word string) bool { return !strings.Contains(strings.ToLower(text), word) })
}

// onQueue gives next the queue in the address. Only those on the overview can be reached.
func onQueue(tab string, next func(*request, *queueView) error) handler {
	return func(r *request) error {
		q, err := r.queueByKey(r.PathValue("queue"), tab)
		if err != nil {
			return err
		}
		return next(r, q)
	}
}

// onDLQ is onQueue for a queue that must have a dead-letter queue.
func onDLQ(tab string, next func(*request, *queueView) error) handler {
	return onQueue(tab, func(r *request, q *queueView) error {
		switch {
		case q.DLQ != nil:
			return next(r, q)
		case q.WhyUnread() != "":
			return &refusal{http.StatusBadGateway, q.WhyUnread()}
		}
		return notFound("This queue has no dead-letter queue. The checks on its page say how to make one.")
	})
}

func (r *request) queueByKey(key, tab string) (*queueView, error) {
	counts := r.console.watch.look(r.Context())
	i := slices.IndexFunc(counts.Views, func(q *queueView) bool { return q.Key == key })
	switch {
	case i < 0 && counts.Err != nil:
		return nil, counts.Err
	case i < 0 && counts.Time.IsZero():
		return nil, &refusal{http.StatusServiceUnavailable, "The queues are still being found. Try again in a moment."}
	case i < 0:
		return nil, notFound("This console shows no queue named " + termtext.Line(key) + ".")
	case counts.Err != nil:
		r.hooks().Warn("the counts may be out of date: %v", counts.Err)
	}
	r.page.Queue, r.page.Tab = counts.Views[i], tab
	return counts.Views[i], nil
}

func (c *Console) queue(r *request, q *queueView) error {
	return r.render("queue", q.Name, c.checkupOf(q))
}

// AlarmsFiringFirst keeps their order otherwise.
func (q *queueView) AlarmsFiringFirst() []alarms.Alarm {
	return slices.SortedStableFunc(slices.Values(q.Alarms), func(a, b alarms.Alarm) int {
		rank := map[bool]int{true: 0, false: 1}
		return rank[a.Firing()] - rank[b.Firing()]
	})
}

// checkupResult is one run of the doctor, which makes too many calls to run for every refresh.
type checkupResult struct {
	Time             time.Time
	Findings, Passed []doctor.Finding
	Err              error
}

// checkupOf gives the last result while a new one is being made.
func (c *Console) checkupOf(q *queueView) *checkupResult {
	kept, _ := c.checkups.Load(q.Key)
	checkup, _ := kept.(*later[checkupResult])
	if checkup == nil || time.Since(checkup.started) > checkupLife {
		var last *checkupResult
		if checkup != nil {
			last = checkup.value.Load()
		}
		checkup = begin(c, last, func() *checkupResult { return c.examine(q) })
		c.checkups.Store(q.Key, checkup)
	}
	return checkup.within(300 * time.Millisecond)
}

func (c *Console) examine(q *queueView) *checkupResult {
	ctx, cancel := context.WithTimeout(c.ctx, checkupTimeout)
	defer cancel()
	result := &checkupResult{Time: time.Now()}
	result.Err = c.ops.On(q.Ref).Examine(ctx, ops.Hooks{Selector: c.options.Selector}, func(report doctor.Report) {
		for _, finding := range report.Findings {
			switch {
			case finding.Check == "state": // the page has the present one
			case finding.Severity == doctor.OK:
				result.Passed = append(result.Passed, finding)
			default:
				result.Findings = append(result.Findings, finding)
			}
		}
	})
	worstFirst := []doctor.Severity{doctor.Error, doctor.Warning, doctor.Unchecked, doctor.Note}
	slices.SortStableFunc(result.Findings, func(a, b doctor.Finding) int {
		return slices.Index(worstFirst, a.Severity) - slices.Index(worstFirst, b.Severity)
	})
	return result
}

func (c *Console) checkAgain(r *request, q *queueView) error {
	c.checkups.Delete(q.Key)
	return r.redirect(c.link(q.Path()))
}
