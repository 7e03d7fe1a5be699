package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/archive"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store"
	"github.com/sqsward/sqsward/internal/store/history"
	"github.com/sqsward/sqsward/internal/store/storeurl"
	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/worker"
)

const damageShown = 10

// ImportRequest asks for the messages of an export or an archive to be sent, by
// default back to the dead-letter queue.
type ImportRequest struct {
	Selection
	Sending
	Name        string // what errors call the input
	SkipDamaged bool
	Again       bool // also send the messages that were imported into that queue before
	DryRun      bool
	Reason      string

	only func(id string) bool // if set, picks among the selected messages
}

// Imported is the result of an import.
type Imported struct {
	DryRun  bool   `json:"dry_run"`
	To      string `json:"to"`
	Damaged int    `json:"damaged"`
	Repeats int    `json:"repeats"`
	// Before is how many were left out for having been imported before.
	Before int `json:"imported_before"`
	dlq.Outcome
	HistoryID string `json:"history_id,omitempty"`

	unsent []string // the ids of those that were to be sent
}

type importing struct {
	ImportRequest
	Hooks
	selection  dlq.Selection
	letters    dlq.Spool[dlq.Outgoing]
	marker     dlq.Marker
	marks, ids []string // of letters
	unmatched  []string
	result     Imported

	recognised   bool // some message was read
	unrecognised int  // parts of the input that are JSON of another shape
}

// Import checks all of the input before it sends anything. The result is valid
// whatever the error.
func (o *Ops) Import(ctx context.Context, r ImportRequest, h Hooks, input io.Reader) (Imported, error) {
	selection, err := o.Compile(r.Selection)
	if err != nil {
		return Imported{}, err
	}
	if o.cfg.Queue == "" && o.cfg.DLQ == "" {
		o = o.On(Ref{Queue: r.To}) // a destination is all that an import needs
	}
	i := &importing{ImportRequest: r, Hooks: h, selection: selection}
	err = errors.Join(i.run(ctx, o, input), i.letters.Close())
	return i.result, err
}

func (i *importing) run(ctx context.Context, o *Ops, input io.Reader) error {
	t, err := o.finder.One(ctx)
	if err != nil {
		return err
	}
	to, err := i.destination(ctx, t)
	if err != nil {
		return err
	}
	queue, err := t.DLQ(ctx)
	if i.To == "" {
		if to = dlq.QueueOf(queue); err != nil {
			return err
		}
	}
	toDLQ := err == nil && target.AddressOf(to.URL).Same(queue.Address)
	i.marker.Queue = t.AWS.Region + "/" + target.AddressOf(to.URL).KeyPrefix()
	if err := i.load(ctx, input); err != nil {
		return err
	}
	restore, before := dlq.Restore{To: to, Rate: i.Rate, Regardless: i.Again}, map[string]bool{}
	if len(i.marks) > 0 {
		var release func() error
		restore.Marks, release = o.importMarks(ctx, !i.DryRun)
		defer func() { _ = release() }() // every write has been answered
	}
	if !i.Again {
		if before, err = dlq.Imported(ctx, restore.Marks, i.marks); err != nil {
			return &problem.Error{Hint: problem.ImportAgain, Err: fmt.Errorf("nothing was sent, because the store cannot say which messages were imported before: %w", err)}
		}
	}
	for n, mark := range i.marks {
		if !before[mark] {
			i.result.unsent = append(i.result.unsent, i.ids[n])
		}
	}
	restore.Count = len(i.result.unsent)
	i.result.To, i.result.Selected, i.result.Before, i.result.DryRun = to.Name, restore.Count, len(before), i.DryRun
	if toDLQ && restore.Count > 0 {
		if err := o.checkRestoring(ctx, deadLetters{queue, t}, i.Hooks); err != nil {
			return err
		}
	}
	unmatched := LeftUndone(dlq.View{Unmatched: i.unmatched}, dlq.Outcome{}, "")
	if i.DryRun || restore.Count == 0 {
		return unmatched
	}
	if err := i.confirm(ctx, "Send "+termtext.Plural(restore.Count, "message")+" to "+to.Name+"?"); err != nil {
		return err
	}
	if toDLQ { // elsewhere the messages start afresh
		restore.Records = o.records.forLetters(ctx)
	}
	restore.Letters = func(yield func(dlq.Outgoing, error) bool) {
		i.letters.All()(func(p dlq.Outgoing, err error) bool { return before[p.Mark] || yield(p, err) })
	}
	return cmp.Or(i.send(ctx, o, t, restore), unmatched)
}

func (i *importing) send(ctx context.Context, o *Ops, t *target.Queue, restore dlq.Restore) error {
	record := o.newRecording(i.Hooks, t, target.AddressOf(restore.To.URL), history.Entry{Kind: history.Import, Selected: restore.Count, Reason: i.Reason, Selection: i.describe(), File: i.Name})
	restore.Progress = record.counting(i.Progress)
	record.begin(ctx)
	restored, err := restore.Run(ctx, t.SQS)
	record.count(restored.Outcome, false)
	if restored.StoreErr != nil {
		i.warnf("the failure records were not restored, and the import is not remembered: %v", restored.StoreErr)
	}
	i.result.Outcome, i.result.HistoryID = restored.Outcome, record.end(ctx, err, restored.Messages)
	return err
}

// importMarks is the store, or else a file in the state directory. It is nil if that does not exist, and is not to be made.
func (o *Ops) importMarks(ctx context.Context, create bool) (_ worker.Store, release func() error) {
	marks, release := o.records, func() error { return nil }
	if marks.site.Kind == storeurl.None {
		path, err := o.stateDir("imported.db")
		if err != nil {
			return unopenedStore{err}, release
		}
		marks = &records{site: store.Site{Location: storeurl.Location{Kind: storeurl.SQLite, Path: path}, AWS: o.AWS}}
		release = marks.close
	}
	if !create && marks.site.Absent() != nil {
		return nil, release
	}
	return marks.forLetters(ctx), release
}

// checkRestoring refuses to add to a queue that a redrive is emptying, which would
// move the messages on and count them as failures.
func (o *Ops) checkRestoring(ctx context.Context, queue deadLetters, h Hooks) error {
	err := o.refuseDuringRedrive(ctx, queue)
	if moving, _ := dlq.Moving(ctx, queue.via.SQS, queue.Info); moving || err != nil { // not every caller or server can list tasks
		return queue.via.Problem(problem.Failed, problem.AwaitRedrive, fmt.Errorf("nothing was sent to %s, because a redrive is running", queue.Name))
	}
	if queue.FIFO() && queue.Depth.Total() > 0 {
		h.warnf("the order of a group cannot be restored if some of it is among the %s still in %s, as SQS puts these behind them",
			termtext.Plural(queue.Depth.Total(), "message"), queue.Name)
	}
	return nil
}

// load reads and checks all of the input.
func (i *importing) load(ctx context.Context, input io.Reader) error {
	damage, err := i.collect(ctx, input)
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", i.Name, err)
	}
	if i.result.Damaged > len(damage) {
		damage = append(damage, fmt.Sprintf("and %s more", termtext.Count(i.result.Damaged-len(damage))))
	}
	if i.unrecognised > 0 && i.unrecognised == i.result.Damaged && !i.recognised && !i.SkipDamaged {
		return fmt.Errorf("%s is not recognised, and nothing was sent: it is neither a sqsward export nor SQS messages written by "+
			"an AWS SDK or tool; convert each message to a line {\"Body\": \"…\"}, for example with jq -c '{Body: (.FIELD | tostring)}' if the body is in FIELD", i.Name)
	}
	if len(damage) > 0 && !i.SkipDamaged {
		return &problem.Error{Hint: problem.SkipDamaged, Err: fmt.Errorf("%s is damaged, and nothing was sent:\n  %s", i.Name, strings.Join(damage, "\n  "))}
	}
	i.warnAll(damage)
	if i.letters.Len() == 0 {
		i.warnf("%s holds no message to import", i.Name)
	}
	if i.result.Repeats > 0 {
		i.notef("Left out %s of a message that is earlier in the file.", termtext.Plural(i.result.Repeats, "repeat"))
	}
	return nil
}

func (i *importing) collect(ctx context.Context, input io.Reader) (damage []string, _ error) {
	var mark string
	keep, view := i.selection.Filter(ctx, func(l dlq.Letter) error {
		if i.only != nil && !i.only(l.ID) {
			return nil
		}
		i.marks, i.ids = append(i.marks, mark), append(i.ids, l.ID)
		return i.letters.Add(dlq.Outgoing{Letter: l, Mark: mark}, time.Time{})
	})
	for l, err := range archive.Read(input) {
		if part, damaged := errors.AsType[*archive.Damage](err); damaged && ctx.Err() == nil {
			if part.Unrecognised {
				i.unrecognised++
			}
			if i.result.Damaged++; len(damage) < damageShown {
				damage = append(damage, termtext.Line(err.Error()))
			}
			continue
		}
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return nil, err
		}
		i.recognised = true
		var repeat bool
		if mark, repeat = i.marker.Mark(l); repeat {
			i.result.Repeats++
			continue
		}
		if err := keep(l); err != nil {
			return nil, err
		}
	}
	i.warnAll(view().Cautions())
	i.unmatched = view().Unmatched
	return damage, nil
}
