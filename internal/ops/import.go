package ops

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/archive"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/history"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

const damageShown = 10

// ImportRequest asks for the messages of an export or an archive to be sent, by
// default back to the dead-letter queue.
type ImportRequest struct {
	Selection
	Sending
	Name        string // what errors call the input
	SkipDamaged bool
	DryRun      bool
	Reason      string
}

// Imported is the result of an import.
type Imported struct {
	DryRun  bool   `json:"dry_run"`
	To      string `json:"to"`
	Damaged int    `json:"damaged"`
	Repeats int    `json:"repeats"`
	dlq.Outcome
	HistoryID string `json:"history_id,omitempty"`
}

type importing struct {
	ImportRequest
	Hooks
	selection dlq.Selection
	letters   dlq.Spool[dlq.Letter]
	result    Imported

	recognised   bool // some message was read
	unrecognised int  // parts of the input that are JSON of another shape
}

// Import checks all of the input before it sends anything. The result is valid
// whatever the error.
func (o *Ops) Import(ctx context.Context, r ImportRequest, h Hooks, input io.Reader) (Imported, error) {
	selection, err := o.Compile(r.Selection, h)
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
	restore := dlq.Restore{Rate: i.Rate}
	if restore.To, err = i.destination(ctx, t); err != nil {
		return err
	}
	if i.To == "" {
		queue, err := t.DLQ(ctx)
		if err != nil {
			return err
		}
		restore.To = dlq.QueueOf(queue)
	}
	if err := i.load(ctx, input); err != nil {
		return err
	}
	restore.Letters, restore.Count = i.letters.All(), i.letters.Len()
	i.result.To, i.result.Selected, i.result.DryRun = restore.To.Name, restore.Count, i.DryRun
	if i.DryRun {
		return nil
	}
	if restore.Count > 0 {
		if err := i.confirm(ctx, "Send "+termtext.Plural(restore.Count, "message")+" to "+restore.To.Name+"?"); err != nil {
			return err
		}
	}
	if i.To == "" { // elsewhere the messages start afresh
		restore.Store = o.records.forLetters(ctx)
	}
	record := o.newRecording(i.Hooks, t, history.Entry{Kind: history.Import, Queue: restore.To.Name, Reason: i.Reason, Selection: i.describe(), File: i.Name})
	record.concern(target.AddressOf(restore.To.URL))
	record.Selected, restore.Progress = restore.Count, record.counting(i.Progress)
	if restore.Count > 0 {
		record.begin(ctx)
	}
	restored, err := restore.Run(ctx, t.SQS)
	record.count(restored.Outcome, false)
	i.result.HistoryID = record.end(ctx, err, messagesOf(restored.Messages))
	i.result.Outcome = restored.Outcome
	if restored.RecordErr != nil {
		i.warnf("the failure records were not restored: %v", restored.RecordErr)
	}
	return err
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
	keep, warnings := i.selection.Filter(ctx, func(l dlq.Letter) error { return i.letters.Add(l, time.Time{}) })
	seen := map[[sha256.Size]byte]bool{}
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
		// A receive loop, or a discard that was killed and run again, writes a message twice.
		content, _ := json.Marshal(l.Message) // strings and bytes always encode
		digest := sha256.Sum256(append(content, l.ID...))
		if seen[digest] && l.ID != "" {
			i.result.Repeats++
			continue
		}
		seen[digest] = true
		if err := keep(l); err != nil {
			return nil, err
		}
	}
	i.warnAll(warnings())
	return damage, nil
}
