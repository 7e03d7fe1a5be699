package redrive

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sqsward/sqsward/internal/aws/awserr"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/guard"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// Plan is what a redrive would do, and what to know before it does.
type Plan struct {
	DLQ          string   `json:"dlq"`
	Depth        int      `json:"depth"`        // dead letters to move
	Destinations []string `json:"destinations"` // several if each message goes to its own source
	Backlog      int      `json:"backlog"`      // waiting at the destinations
	InFlight     int      `json:"in_flight"`    // at the destinations: the sign of a consumer
	Rate         int      `json:"rate"`
	MaxRate      int      `json:"max_rate,omitempty"`
	Canary       int      `json:"canary,omitempty"` // of all the groups together
	// Groups are those of the letters that could be read.
	Groups []Group `json:"groups,omitempty"`
	// Others is how many letters were read and are not to move.
	Others int `json:"others,omitempty"`
	// Replay, if set, is why sqsward will send the letters itself, with no move task.
	Replay string `json:"replay,omitempty"`
	// TimeNeeded is how long the moving takes if the guard never pauses it.
	TimeNeeded time.Duration `json:"-"`
	Warnings   []Warning     `json:"warnings"`
	// Workers is how many live workers of the destinations are in Config.Store.
	// It is zero if any destination has none.
	Workers int `json:"workers,omitempty"`
}

// Warning is a risk that does not stop a redrive.
type Warning struct {
	// Check is one of shared_dlq, unknown_source, fifo, kms, vpc_policy,
	// consumer, backlog, held, blind, delay and paused.
	Check string `json:"check"`
	Text  string `json:"text"`
}

// route is where messages go.
type route struct {
	dlq          queueinfo.Info
	sources      []string // the URLs of the queues that use it
	destinations []queueinfo.Info
	named        bool // the task is told its one destination
	survey
}

func (r route) destinationARN() string {
	if !r.named {
		return ""
	}
	return r.destinations[0].ARN()
}

// circular reports whether failures at the destination come back to the dead-letter queue.
func (r route) circular() bool {
	return !slices.ContainsFunc(r.destinations, func(queue queueinfo.Info) bool {
		return queue.Redrive == nil || queue.Redrive.DLQ.ARN() != r.dlq.ARN()
	})
}

func (r route) names() []string {
	names := make([]string, len(r.destinations))
	for i, queue := range r.destinations {
		names[i] = queue.Name
	}
	return names
}

// Check reads the queues and the dead letters, and moves nothing. If it finds a
// reason not to start, the error wraps ErrInvalid or ErrTaskRunning and the plan
// is still filled in.
func (r *Redrive) Check(ctx context.Context) (Plan, error) {
	r.route = nil
	route, err := r.findRoute(ctx, r.cfg.DestinationURL)
	if err != nil {
		return Plan{}, err
	}
	route.unread = route.dlq.Depth.Total()
	if r.cfg.Select == nil { // or else no task will run, and the reading refuses another's
		tasks, err := listTasks(ctx, r.client, route.dlq.ARN())
		if err != nil {
			return Plan{}, err
		}
		if len(tasks) > 0 && tasks[0].Active() {
			return r.plan(route), errBusy(route.dlq, tasks[0])
		}
	}
	if err := r.refuseIfClaimed(ctx, route.dlq); err != nil {
		return r.plan(route), err
	}
	if err := r.refusal(route); err != nil {
		return r.plan(route), fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if err := r.inspect(ctx, &route); err != nil {
		return Plan{}, err
	}
	plan := r.plan(route)
	if plan.Depth > 0 {
		plan.Warnings = r.warnings(route)
		r.checkConsumers(ctx, route, &plan)
	}
	r.route = &route
	return plan, nil
}

// checkConsumers passes over a store that fails, which is reported at the start.
func (r *Redrive) checkConsumers(ctx context.Context, route route, plan *Plan) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	everywhere := true
	for _, queue := range route.destinations {
		var fleet board.Fleet
		if r.cfg.Store != nil {
			fleet, _ = r.boardOf(queue).Fleet(ctx)
		}
		plan.Workers, everywhere = plan.Workers+len(fleet.Workers), everywhere && len(fleet.Workers) > 0
		if len(fleet.Workers) == 0 && queue.Depth.Visible > 0 && queue.Depth.InFlight == 0 {
			plan.Warnings = append(plan.Warnings, Warning{"consumer", fmt.Sprintf("nothing seems to consume %s: %d waiting and none in flight", queue.Name, queue.Depth.Visible)})
		}
	}
	if !everywhere {
		plan.Workers = 0
	}
}

func (r *Redrive) plan(route route) Plan {
	destination := sumDepths(route.destinations)
	plan := Plan{
		DLQ: route.dlq.Name, Depth: route.toMove(), Destinations: route.names(), Backlog: destination.Visible, InFlight: destination.InFlight,
		Rate: r.cfg.Rate, MaxRate: r.cfg.MaxRate, Groups: guard.GroupsOf(route.letters), Others: route.others, Replay: route.whyReplay(), Warnings: []Warning{},
	}
	for _, group := range plan.Groups {
		plan.Canary += min(r.cfg.Canary, group.Letters)
	}
	plan.TimeNeeded = r.timeNeeded(plan.Depth - plan.Canary)
	return plan
}

func (r *Redrive) findRoute(ctx context.Context, destinationURL string) (route, error) {
	dlq, err := r.read(ctx, r.cfg.DLQURL)
	if err != nil {
		return route{}, err
	}
	listing, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	sources, err := queueinfo.Sources(listing, r.client, dlq.URL)
	urls := sources
	switch own := slices.IndexFunc(sources, func(url string) bool { return path.Base(url) == r.cfg.Source }); {
	case destinationURL != "" && (awserr.IsAccessDenied(err) || len(sources) > 0):
		urls = []string{destinationURL}
	case err != nil:
		return route{}, err
	case len(sources) == 0:
		return route{}, errNotADLQ(dlq)
	case own >= 0:
		urls = sources[own : own+1]
	}
	destinations, err := r.readAll(ctx, urls)
	return route{dlq: dlq, sources: sources, destinations: destinations, named: destinationURL != ""}, err
}

func (r *Redrive) urlOf(ctx context.Context, arn string) (string, error) {
	address, err := queueinfo.ParseARN(arn)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return queueinfo.URL(ctx, r.client, address)
}

func errNotADLQ(queue queueinfo.Info) error {
	return fmt.Errorf("%w: no queue names %s as its dead-letter queue, and SQS can redrive only from such a queue; use sqsward dlq replay with a destination queue instead", ErrInvalid, queue.Name)
}

func (r *Redrive) readAll(ctx context.Context, urls []string) ([]queueinfo.Info, error) {
	queues := make([]queueinfo.Info, len(urls))
	var calls errgroup.Group
	calls.SetLimit(8)
	for i, url := range urls {
		calls.Go(func() (err error) {
			queues[i], err = r.read(ctx, url)
			return err
		})
	}
	return queues, calls.Wait()
}

func (r *Redrive) timeNeeded(messages int) time.Duration {
	const stage = 5 // seconds, if the counts are fresh
	var needed time.Duration
	rate := r.cfg.Rate
	for ; rate < r.cfg.MaxRate && messages > stage*rate; rate = min(2*rate, r.cfg.MaxRate) {
		messages -= stage * rate
		needed += stage*time.Second + pollInterval
	}
	return needed + timeToMove(messages, rate)
}

func timeToMove(messages, rate int) time.Duration {
	return time.Duration((max(0, messages)+rate-1)/rate) * time.Second
}

func (r *Redrive) refusal(route route) error {
	dlq, to := route.dlq, route.destinations[0]
	depth, seconds := dlq.Depth.Total(), int(longestTask.Seconds())
	switch least := (depth + seconds - 1) / seconds; {
	case to.ARN() == dlq.ARN():
		return fmt.Errorf("%s is both the dead-letter queue and the destination; name another destination", dlq.Name)
	case to.FIFO() != dlq.FIFO():
		return fmt.Errorf("only one of %s and %s is a FIFO queue, and SQS can move messages only between queues of the same type", dlq.Name, to.Name)
	case r.cfg.Canary > 0 && dlq.Redrive != nil:
		return fmt.Errorf("%s has its own redrive policy, so reading a canary from it could move its messages on to %s; redrive without a canary", dlq.Name, dlq.Redrive.DLQ.Name)
	case dlq.Redrive != nil && (r.cfg.Select != nil || r.cfg.Source != "" && len(route.sources) > 1):
		return fmt.Errorf("%s has its own redrive policy, so reading it to choose some letters could move them on to %s; redrive the whole dead-letter queue", dlq.Name, dlq.Redrive.DLQ.Name)
	case r.cfg.Select != nil:
	case least > RateLimit:
		return fmt.Errorf("%d messages are more than one task can move in its 36 hours; use sqsward dlq replay", depth)
	case least > max(r.cfg.Rate, r.cfg.MaxRate):
		return fmt.Errorf("%d messages at %d a second would take longer than the 36 hours that SQS allows a task; use a rate of %d or more",
			depth, max(r.cfg.Rate, r.cfg.MaxRate), least)
	}
	return nil
}

func (r *Redrive) warnings(route route) []Warning {
	warnings := []Warning{}
	warn := func(check, format string, args ...any) {
		warnings = append(warnings, Warning{check, fmt.Sprintf(format, args...)})
	}
	dlq, to, waiting := route.dlq, strings.Join(route.names(), ", "), sumDepths(route.destinations)
	if len(route.sources) > 1 && r.cfg.Source == "" {
		names := make([]string, len(route.sources))
		for i, url := range route.sources {
			names[i] = path.Base(url)
		}
		fate := "each to its own queue"
		if route.named {
			fate = "all to " + to
		}
		warn("shared_dlq", "%s is shared by %s, and the dead letters of all of them move, %s; to move those of only one, name that queue", dlq.Name, strings.Join(names, ", "), fate)
	}
	if route.unknown > 0 {
		fate := "they stay, unless you name a destination"
		if r.cfg.DestinationURL != "" || len(route.sources) == 1 {
			fate = "they go to " + route.destinations[0].Name
		}
		warn("unknown_source", "%d of the dead letters do not record their source queue, probably because they were sent there directly: %s", route.unknown, fate)
	}
	if dlq.FIFO() {
		warn("fifo", "redriven messages go behind the newer messages of their FIFO group, so the original order is not kept")
	}
	queues := append([]queueinfo.Info{dlq}, route.destinations...)
	if keys := kmsKeys(queues); len(keys) > 0 {
		warn("kms", "the move task uses your permissions, so you need kms:Decrypt on %s, and kms:GenerateDataKey on the destination's key", strings.Join(keys, " and "))
	}
	for _, queue := range queues {
		if policy := strings.ToLower(queue.Attributes["Policy"]); strings.Contains(policy, "aws:sourcevpc") && !strings.Contains(policy, "aws:calledvia") {
			warn("vpc_policy", "the access policy of %s has a VPC condition, and SQS moves messages from outside your VPC, "+
				"so the redrive may be denied; exempt aws:CalledViaLast = sqs.amazonaws.com", queue.Name)
		}
	}
	if dlq.Depth.InFlight > 0 {
		warn("held", "something else is reading %s, and the redrive has to wait for the messages that it has in flight (%d)", dlq.Name, dlq.Depth.InFlight)
	}
	if !route.circular() {
		warn("blind", "failures in %s do not go to %s, so the guard cannot see them come back", to, dlq.Name)
	}
	for _, queue := range route.destinations {
		if queue.Delay > 0 {
			warn("delay", "messages wait %s in %s before they can be received, so the guard sees failures that much later; use a canary to limit how many can fail",
				termtext.Duration(queue.Delay), queue.Name)
		}
	}
	if waiting.Visible > r.cfg.MaxBacklog {
		warn("backlog", "%d messages are already waiting in %s, above the backlog limit of %d, so the redrive will start paused", waiting.Visible, to, r.cfg.MaxBacklog)
	}
	return warnings
}

func kmsKeys(queues []queueinfo.Info) []string {
	var keys []string
	for _, queue := range queues {
		if queue.KMSKey != "" && !slices.Contains(keys, queue.KMSKey) {
			keys = append(keys, queue.KMSKey)
		}
	}
	return keys
}

func sumDepths(queues []queueinfo.Info) (sum queueinfo.Depth) {
	for _, queue := range queues {
		sum.Visible += queue.Depth.Visible
		sum.InFlight += queue.Depth.InFlight
		sum.Delayed += queue.Depth.Delayed
	}
	return sum
}
