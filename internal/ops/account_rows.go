package ops

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sqsward/sqsward/alarms"
	"github.com/sqsward/sqsward/internal/aws/cwclient"
	"github.com/sqsward/sqsward/internal/aws/survey"
	"github.com/sqsward/sqsward/internal/aws/target"
)

// Trouble is a reason to look at a queue.
type Trouble string

// The troubles.
const (
	DeadLetters Trouble = "dead letters"
	Firing      Trouble = "alarm firing"
	DLQMissing  Trouble = "DLQ is missing"
	NotRead     Trouble = "not read"
	Paused      Trouble = "paused"
	NoDLQ       Trouble = "no DLQ"
	Unwatched   Trouble = "DLQ unwatched" // no alarm with an action would fire on a dead letter
)

var errNoPauses = errors.New("there is no store; if sqsward workers consume these queues, set store.url to theirs")

var worstFirst = []Trouble{DeadLetters, Firing, DLQMissing, NotRead, Paused, NoDLQ, Unwatched}

// QueueRow is a source queue with its dead-letter queue, or a dead-letter queue
// whose source is not a queue or was not found.
type QueueRow struct {
	Name        string         `json:"name"`
	Source      *QueueFigures  `json:"source"`
	DLQ         *QueueFigures  `json:"dlq"`
	DLQName     string         `json:"dlq_name,omitempty"` // also where the DLQ could not be read
	MaxReceives int            `json:"max_receives"`
	Alarms      []alarms.Alarm `json:"alarms"` // on either queue; Kind is empty unless sqsward made it
	Watched     bool           `json:"watched"`
	Paused      bool           `json:"paused"`
	// Guessed means that only its name says that this is a dead-letter queue.
	Guessed  bool      `json:"guessed,omitempty"`
	Troubles []Trouble `json:"troubles"` // worst first
	// Unread says why "queue" or "dlq" could not be read.
	Unread map[string]string `json:"unread,omitempty"`
	Ref    Ref               `json:"-"`
}

// Has reports whether the row has that trouble.
func (r QueueRow) Has(t Trouble) bool { return slices.Contains(r.Troubles, t) }

// WhyUnread is empty if both queues were read.
func (r QueueRow) WhyUnread() string { return cmp.Or(r.Unread["queue"], r.Unread["dlq"]) }

// describe fills in the rows of an account from its survey.
func (o *Ops) describe(ctx context.Context, a Account) Account {
	a.Time, a.Queues, a.Unread = time.Now().UTC().Truncate(time.Second), []QueueRow{}, map[string]string{}
	if a.survey.AlarmsErr != nil {
		a.Unread["alarms"] = o.explain(a.survey.AlarmsErr).Error()
	}
	if a.survey.MuteRulesErr != nil {
		a.Unread["mute_rules"] = o.explain(a.survey.MuteRulesErr).Error()
	}
	shown := map[string]bool{} // the DLQs that are in a source's row
	for _, q := range a.survey.Queues {
		if q.Redrive != nil {
			shown[q.Redrive.DLQ.Name] = true
		}
	}
	for _, q := range a.survey.Queues {
		if !q.Missing() && (!shown[q.Name] || q.Redrive != nil) {
			a.Queues = append(a.Queues, o.rowOf(a.survey, q))
		}
	}
	if err := o.markPaused(ctx, a.Queues); err != nil {
		a.Unread["paused"] = o.explain(err).Error()
	}
	sortRows(a.Queues)
	return a
}

func (r QueueRow) rank() int {
	if len(r.Troubles) == 0 {
		return len(worstFirst)
	}
	return slices.Index(worstFirst, r.Troubles[0])
}

func (r QueueRow) deadLetters() int {
	if r.DLQ == nil {
		return 0
	}
	return r.DLQ.Total()
}

func (o *Ops) rowOf(s *survey.Survey, q survey.Queue) QueueRow {
	row := QueueRow{Name: q.Name, Ref: Ref{Queue: q.Name}, Alarms: []alarms.Alarm{}, Troubles: []Trouble{}, Unread: map[string]string{}}
	row.addAlarms(s, q.Name)
	switch known := q.Fed || o.knowsAsDLQ(q, row.Alarms); {
	case q.Err != nil:
		row.Unread["queue"] = o.explain(q.Err).Error()
		row.Troubles = append(row.Troubles, NotRead)
	case q.Redrive != nil:
		row.Source, row.MaxReceives = figuresOf(q.Info), q.Redrive.MaxReceives
		row.addAlarms(s, q.Redrive.DLQ.Name)
		o.addDLQ(&row, s, s.Queues[q.Redrive.DLQ.Name])
	case known || q.NamedLikeDLQ():
		row.Ref, row.Guessed = Ref{DLQ: q.Name}, !known
		o.addDLQ(&row, s, q)
	default:
		row.Source = figuresOf(q.Info)
		row.Troubles = append(row.Troubles, NoDLQ)
	}
	if slices.ContainsFunc(row.Alarms, alarms.Alarm.Firing) {
		row.Troubles = append(row.Troubles, Firing)
	}
	return row
}

// knowsAsDLQ goes by the configuration, and by the alarms that sqsward gives a dead-letter queue.
func (o *Ops) knowsAsDLQ(q survey.Queue, on []alarms.Alarm) bool {
	return slices.ContainsFunc(o.cfg.DLQs, func(listed string) bool { return target.AddressOf(listed).Same(q.Address) }) ||
		slices.ContainsFunc(on, func(alarm alarms.Alarm) bool { return alarm.Kind == alarms.NotEmpty })
}

func (o *Ops) addDLQ(r *QueueRow, s *survey.Survey, dlq survey.Queue) {
	r.DLQName = dlq.Name
	r.Watched = slices.ContainsFunc(s.Alarms[dlq.Name], func(alarm survey.Alarm) bool {
		return alarm.SeesArrivals && !alarm.Muted && len(alarm.AlarmActions) > 0
	})
	if !r.Watched && s.AlarmsErr == nil {
		r.Troubles = append(r.Troubles, Unwatched)
	}
	switch {
	case dlq.Missing():
		r.Unread["dlq"] = o.explain(dlq.Err).Error()
		r.Troubles = append(r.Troubles, DLQMissing)
	case dlq.Err != nil:
		r.Unread["dlq"] = o.explain(dlq.Err).Error()
		r.Troubles = append(r.Troubles, NotRead)
	default:
		r.DLQ = figuresOf(dlq.Info)
		if dlq.Depth.Total() > 0 {
			r.Troubles = append(r.Troubles, DeadLetters)
		}
	}
}

func (r *QueueRow) addAlarms(s *survey.Survey, queue string) {
	for _, found := range s.Alarms[queue] {
		alarm := alarms.Alarm{
			Name: aws.ToString(found.AlarmName), State: string(found.StateValue), Reason: aws.ToString(found.StateReason),
			Since: aws.ToTime(found.StateUpdatedTimestamp).UTC(), Description: strings.TrimSuffix(aws.ToString(found.AlarmDescription), cwclient.OwnerMark),
			Actions: append([]string{}, found.AlarmActions...), Muted: found.Muted,
		}
		if kind, ours := strings.CutPrefix(alarm.Name, "sqsward-"+queue+"-"); ours {
			alarm.Kind = alarms.Kind(kind)
		}
		if !slices.ContainsFunc(r.Alarms, func(seen alarms.Alarm) bool { return seen.Name == alarm.Name }) {
			r.Alarms = append(r.Alarms, alarm)
		}
	}
}
