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
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/aws/survey"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/redrive"
)

var errNoPauses = errors.New("there is no store; if sqsward workers consume these queues, set store.url to theirs")

// QueueRow is a source queue with its dead-letter queue, or a dead-letter queue
// whose source is not a queue or was not found.
type QueueRow struct {
	Name string `json:"name"`
	Health
	Source      *QueueFigures  `json:"source"`
	DLQ         *QueueFigures  `json:"dlq"`
	DLQName     string         `json:"dlq_name,omitempty"` // also where the DLQ could not be read
	MaxReceives int            `json:"max_receives"`       // zero without a redrive policy
	Alarms      []alarms.Alarm `json:"alarms"`             // on either queue; Kind is empty unless sqsward made it
	Watched     bool           `json:"watched"`
	Paused      bool           `json:"paused"`
	// Guessed means that only its name says that this is a dead-letter queue.
	Guessed bool `json:"guessed,omitempty"`
	// MoveTask is read only for queues that are named, as it takes a call for each.
	MoveTask *redrive.Task `json:"move_task"`
	// Fleet and Redrive come from the store, and are nil if it has nothing to say.
	Fleet   *Fleet        `json:"fleet,omitempty"`
	Redrive *RedriveState `json:"redrive,omitempty"`
	// Unread says why "queue", "dlq", "alarms", "mute_rules", "move_task" or "board" could not be read.
	Unread map[string]string `json:"unread,omitempty"`

	Ref   Ref    `json:"-"`
	FedBy string `json:"-"` // a source of the queue, if a DLQ was named by mistake

	dlqMissing bool
	hadWorkers bool // some have used this store, if none does now
}

// QueueFigures is what SQS says of one queue.
type QueueFigures struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	ARN  string `json:"arn"`
	queueinfo.Depth
	VisibilitySeconds int `json:"visibility_seconds"`
	RetentionSeconds  int `json:"retention_seconds"`

	info queueinfo.Info
}

func figuresOf(queue queueinfo.Info) *QueueFigures {
	return &QueueFigures{
		Name: queue.Name, URL: queue.URL, ARN: queue.ARN(), Depth: queue.Depth, info: queue,
		VisibilitySeconds: int(queue.Visibility.Seconds()), RetentionSeconds: int(queue.Retention.Seconds()),
	}
}

func newRow(name string, ref Ref) QueueRow {
	return QueueRow{Name: name, Ref: ref, Alarms: []alarms.Alarm{}, Unread: map[string]string{}}
}

// WhyUnread is empty if both queues were read.
func (r QueueRow) WhyUnread() string { return cmp.Or(r.Unread["queue"], r.Unread["dlq"]) }

func (o *Ops) noteUnread(unread map[string]string, part string, err error) {
	if err != nil {
		unread[part] = o.explain(err).Error()
	}
}

// describe fills in the rows of an account from its survey.
func (o *Ops) describe(ctx context.Context, a Account) Account {
	a.Time, a.Queues, a.Unread = time.Now().UTC().Truncate(time.Second), []QueueRow{}, map[string]string{}
	o.noteUnread(a.Unread, "alarms", a.survey.Alarms.Err)
	o.noteUnread(a.Unread, "mute_rules", a.survey.Alarms.MuteRulesErr)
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
	o.noteUnread(a.Unread, "paused", o.readHealth(ctx, a.Queues))
	sortRows(a.Queues)
	return a
}

func (r QueueRow) deadLetters() int {
	if r.DLQ == nil {
		return 0
	}
	return r.DLQ.Total()
}

func (o *Ops) rowOf(s *survey.Survey, q survey.Queue) QueueRow {
	row := newRow(q.Name, Ref{Queue: q.Name})
	switch known := q.Fed || o.knowsAsDLQ(q, s.Alarms); {
	case q.Err != nil:
		o.noteUnread(row.Unread, "queue", q.Err)
	case q.Redrive != nil:
		row.Source, row.MaxReceives = figuresOf(q.Info), q.Redrive.MaxReceives
		o.addDLQ(&row, s.Queues[q.Redrive.DLQ.Name])
	case known || q.NamedLikeDLQ():
		row.Ref, row.Guessed = Ref{DLQ: q.Name}, !known
		o.addDLQ(&row, q)
	default:
		row.Source = figuresOf(q.Info)
	}
	o.addAlarms(&row, s.Alarms)
	return row
}

// knowsAsDLQ goes by the configuration, and by the alarms that sqsward gives a dead-letter queue.
func (o *Ops) knowsAsDLQ(q survey.Queue, all survey.Alarms) bool {
	return slices.ContainsFunc(o.cfg.DLQs, func(listed string) bool { return target.AddressOf(listed).Same(q.Address) }) ||
		slices.ContainsFunc(all.ByQueue[q.Name], func(found survey.Alarm) bool { return alarmOf(found, q.Name).Kind == alarms.NotEmpty })
}

func (o *Ops) addDLQ(r *QueueRow, dlq survey.Queue) {
	r.DLQName, r.dlqMissing = dlq.Name, dlq.Missing()
	if o.noteUnread(r.Unread, "dlq", dlq.Err); dlq.Err == nil {
		r.DLQ = figuresOf(dlq.Info)
	}
}

func (o *Ops) addAlarms(r *QueueRow, all survey.Alarms) {
	o.noteUnread(r.Unread, "alarms", all.Err)
	for _, queue := range []string{r.DLQName, r.Name} {
		for _, found := range all.ByQueue[queue] {
			alarm := alarmOf(found, r.DLQName, r.Name)
			if !slices.ContainsFunc(r.Alarms, func(seen alarms.Alarm) bool { return seen.Name == alarm.Name }) {
				r.Alarms = append(r.Alarms, alarm)
			}
			r.Watched = r.Watched || (queue == r.DLQName && found.SeesArrivals && !found.Muted && len(found.AlarmActions) > 0)
		}
	}
	if len(r.Alarms) > 0 {
		o.noteUnread(r.Unread, "mute_rules", all.MuteRulesErr)
	}
	lastFirst := []alarms.Kind{alarms.Stuck, alarms.Behind, alarms.Expiring, alarms.Growing, alarms.NotEmpty}
	slices.SortStableFunc(r.Alarms, func(x, y alarms.Alarm) int { return slices.Index(lastFirst, y.Kind) - slices.Index(lastFirst, x.Kind) })
}

// alarmOf gives the alarm a kind if sqsward made it for one of the queues.
func alarmOf(found survey.Alarm, queues ...string) alarms.Alarm {
	alarm := alarms.Alarm{
		Name: aws.ToString(found.AlarmName), State: string(found.StateValue), Reason: aws.ToString(found.StateReason),
		Since: aws.ToTime(found.StateUpdatedTimestamp).UTC(), Description: strings.TrimSuffix(aws.ToString(found.AlarmDescription), cwclient.OwnerMark),
		Actions: append([]string{}, found.AlarmActions...), Muted: found.Muted,
	}
	for _, queue := range queues {
		if kind, ours := strings.CutPrefix(alarm.Name, "sqsward-"+queue+"-"); ours && alarm.Kind == "" {
			alarm.Kind = alarms.Kind(kind)
		}
	}
	return alarm
}
