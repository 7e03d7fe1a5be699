package ops

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sqsward/sqsward/alarms"
)

// NamesQueues reports whether the configuration names any queue.
func (o *Ops) NamesQueues() bool {
	return o.cfg.Queue != "" || o.cfg.DLQ != "" || len(o.cfg.Queues)+len(o.cfg.DLQs) > 0
}

// Configured is Status in the shape that Discover gives, so that a front end can
// show either. It has the queues that could be read, and fails for the rest.
func (o *Ops) Configured(ctx context.Context) (Account, error) {
	status, err := o.Status(ctx)
	account := Account{Time: status.Time, Queues: []QueueRow{}, Unread: map[string]string{}}
	if cfg, err := o.AWS(ctx); err == nil {
		account.Region = cfg.Region
	}
	for _, q := range status.Queues {
		account.Queues = append(account.Queues, q.row())
		if why := q.Unread["alarms"]; why != "" {
			account.Unread["alarms"] = why
		}
	}
	sortRows(account.Queues)
	return account, err
}

// row never says that a queue is unwatched, as a status has only sqsward's own alarms.
func (q QueueStatus) row() QueueRow {
	row := QueueRow{
		Name: cmp.Or(q.Source, q.DLQ).Name, Source: q.Source, DLQ: q.DLQ, MaxReceives: q.MaxReceives, Alarms: q.Alarms,
		Paused: q.Fleet != nil && q.Fleet.Pause != nil, Unread: map[string]string{}, Ref: q.Ref,
	}
	if q.DLQ != nil {
		row.DLQName = q.DLQ.Name
	} else if why := q.Unread["dlq"]; why != "" {
		row.Unread["dlq"] = why
	}
	for trouble, has := range map[Trouble]bool{
		DeadLetters: row.deadLetters() > 0, Firing: slices.ContainsFunc(q.Alarms, alarms.Alarm.Firing),
		NotRead: len(row.Unread) > 0, Paused: row.Paused, NoDLQ: q.DLQ == nil && len(row.Unread) == 0,
	} {
		if has {
			row.Troubles = append(row.Troubles, trouble)
		}
	}
	return row
}

// sortRows puts the worst first, of the rows and of each one's troubles.
func sortRows(rows []QueueRow) {
	for _, row := range rows {
		slices.SortFunc(row.Troubles, func(x, y Trouble) int { return slices.Index(worstFirst, x) - slices.Index(worstFirst, y) })
	}
	slices.SortFunc(rows, func(x, y QueueRow) int {
		return cmp.Or(x.rank()-y.rank(), y.deadLetters()-x.deadLetters(), strings.Compare(x.Name, y.Name))
	})
}
