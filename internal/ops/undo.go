package ops

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/archive"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/history"
	"github.com/sqsward/sqsward/internal/store/storeurl"
	"github.com/sqsward/sqsward/worker"
)

// Each dead-letter queue has a folder of archives, with these files beside them.
const (
	// unfinishedMark ends the name of an empty file which says that some of an archive may not have been deleted.
	unfinishedMark = ".unfinished"
	// undoneMark ends the name of an empty file which says that an archive has nothing more to send back.
	undoneMark = ".undone"
	// restoredList has the ids that have been sent back. It is the folder's, because
	// a discard that is interrupted and made again puts a letter in two archives.
	restoredList = "restored.txt"
)

// lettersPerNote is the most that an undo sends twice if it is killed and then resumed.
const lettersPerNote = 500

// discardsDir is beside the default store, so that a discard can be undone later
// from any working folder.
func (o *Ops) discardsDir(dlqARN string) (string, error) {
	state, err := storeurl.ParseIn("", o.getenv)
	if err != nil || state.Path == "" {
		return "", errors.New("there is no state directory for the archive of a discard; set HOME or XDG_STATE_HOME")
	}
	queue, err := queueinfo.ParseARN(dlqARN)
	return absolute(filepath.Join(filepath.Dir(state.Path), "discarded", queue.Region, queue.Account, queue.Name)), err
}

// DiscardPreviewed is Discard for the letters of a preview, into an archive of
// their own that UndoDiscard can send back.
func (o *Ops) DiscardPreviewed(ctx context.Context, p *Preview, reason string, h Hooks) (Discarded, error) {
	reading, err := p.reading()
	if err != nil {
		return Discarded{}, err
	}
	dir, err := o.discardsDir(p.queue.ARN())
	if err != nil {
		return Discarded{}, err
	}
	file := filepath.Join(dir, fmt.Sprintf("%s-%s.jsonl", time.Now().UTC().Format("20060102-150405"), rand.Text()[:6]))
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(file+unfinishedMark, nil, 0o600)); err != nil {
		return Discarded{}, err
	}
	result, err := o.On(p.Ref).Discard(ctx, DiscardRequest{Reading: reading, File: file, Reason: reason}, h)
	if result.Done == result.Selected || !exists(file) {
		_ = os.Remove(file + unfinishedMark) // if it stays, an undo only reads the queue for nothing
	}
	return result, err
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

// CanUndo reports whether file is an archive that DiscardPreviewed made of this
// dead-letter queue on this machine, and that has not all been sent back.
func (o *Ops) CanUndo(dlqARN, file string) bool {
	dir, err := o.discardsDir(dlqARN)
	return err == nil && file == filepath.Join(dir, filepath.Base(file)) && filepath.Ext(file) == ".jsonl" && exists(file) && !exists(file+undoneMark)
}

// Undo is the letters of an archive that their dead-letter queue lacks.
type Undo struct {
	File string
	IDs  []string
	// The archive's other letters have been sent back already, or were never deleted.
	Restored, InQueue int

	queue deadLetters
}

// PreviewUndo reads the queue only after a discard that did not finish, as
// nothing else can tell which of the archived letters SQS deleted.
func (o *Ops) PreviewUndo(ctx context.Context, file string, h Hooks) (*Undo, error) {
	queue, err := o.oneDLQ(ctx)
	if err != nil {
		return nil, err
	}
	if !o.CanUndo(queue.ARN(), file) {
		return nil, problem.Invalidf("this discard has been undone already, or its archive is not one of %s on this machine", queue.Name)
	}
	u := &Undo{File: file, queue: queue}
	restored, err := u.restoredIDs()
	if err != nil {
		return nil, err
	}
	for l, err := range u.letters(h) {
		switch {
		case err != nil:
			return nil, err
		case restored[l.ID]:
			u.Restored++
		default:
			u.IDs = append(u.IDs, l.ID)
		}
	}
	if len(u.IDs) > 0 && exists(file+unfinishedMark) {
		err = o.leaveOutUndeleted(ctx, u, h)
	}
	return u, err
}

func (u *Undo) restoredFile() string { return filepath.Join(filepath.Dir(u.File), restoredList) }

func (u *Undo) restoredIDs() (map[string]bool, error) {
	text, err := os.ReadFile(u.restoredFile())
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return setOf(strings.Fields(string(text))), err
}

// letters warns of damaged lines and goes on, since a discard that is killed leaves its last one cut short.
func (u *Undo) letters(h Hooks) iter.Seq2[dlq.Letter, error] {
	return func(yield func(dlq.Letter, error) bool) {
		file, err := os.Open(u.File)
		if err != nil {
			yield(dlq.Letter{}, err)
			return
		}
		defer func() { _ = file.Close() }() // it is only read
		for l, err := range archive.Read(file) {
			if _, damaged := errors.AsType[*archive.Damage](err); damaged {
				h.warnf("a damaged part of the archive is left out: %v", err)
			} else if !yield(l, err) {
				return
			}
		}
	}
}

func (o *Ops) leaveOutUndeleted(ctx context.Context, u *Undo, h Hooks) error {
	if err := o.refuseDuringRedrive(ctx, u.queue); err != nil {
		return err
	}
	// Whoever discarded from a chained queue has accepted that it is read.
	t := &triage{Ops: o, Hooks: h, allowChained: true, awaitCounts: true, store: func() worker.Store { return nil }}
	inQueue := map[string]bool{}
	view, err := t.scan(ctx, u.queue, func(ctx context.Context, scan *dlq.Scan) error {
		return scan.Select(ctx, dlq.Selection{IDs: u.IDs}, func(l dlq.Letter) error {
			inQueue[l.ID] = true
			return nil
		})
	})
	if err != nil {
		return err
	}
	// What a discard left in a FIFO queue is at the front of its group, which every reading sees.
	if view.Partial && (!u.queue.FIFO() || u.queue.Depth.InFlight > 0) {
		h.warnf("not all of the queue could be read, so messages that the discard did not delete may be restored beside their originals: %s", WhyPartial(view))
	}
	u.IDs, u.InQueue = slices.DeleteFunc(u.IDs, func(id string) bool { return inQueue[id] }), len(inQueue)
	return nil
}

// UndoDiscard sends back the letters of a preview, less any that another undo has
// sent since. If it stops, a new preview has the rest. The result is valid whatever the error.
func (o *Ops) UndoDiscard(ctx context.Context, u *Undo, reason string, h Hooks) (result Imported, err error) {
	queue := u.queue
	endTurn, err := o.awaitTurn(ctx, queue.ARN(), &queue)
	if err != nil {
		return result, err
	}
	defer endTurn()
	restored, err := u.restoredIDs()
	if err != nil {
		return result, err
	}
	wanted := setOf(slices.DeleteFunc(slices.Clone(u.IDs), func(id string) bool { return restored[id] }))
	result.To, result.Selected = queue.Name, len(wanted)
	if len(wanted) > 0 {
		record := o.newRecording(h, queue.via, history.Entry{Kind: history.Import, Queue: queue.Name, Reason: reason, Selection: "the undo of a discard", File: u.File})
		record.concern(queue.Address)
		record.Selected, h.Progress = len(wanted), record.counting(h.Progress)
		record.begin(ctx)
		var copies []dlq.Copy
		copies, err = o.sendBack(ctx, u, wanted, &result.Outcome, h)
		record.count(result.Outcome, false)
		result.HistoryID = record.end(ctx, err, messagesOf(copies))
	}
	if err == nil && result.Done == result.Selected {
		_ = os.WriteFile(u.File+undoneMark, nil, 0o600) // without it, another undo is offered and finds nothing to send
	}
	return result, err
}

// sendBack notes each part before it sends the next. It stops at one that SQS does
// not wholly accept, so that nothing overtakes in a FIFO group.
func (o *Ops) sendBack(ctx context.Context, u *Undo, wanted map[string]bool, total *dlq.Outcome, h Hooks) (copies []dlq.Copy, err error) {
	list, err := os.OpenFile(u.restoredFile(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, list.Close()) }()
	next, stop := iter.Pull2(u.letters(h))
	defer stop()
	restore := dlq.Restore{To: dlq.QueueOf(u.queue.Info), Store: o.records.forLetters(ctx)}
	restore.Letters = func(yield func(dlq.Letter, error) bool) {
		for taken := 0; taken < restore.Count; {
			l, err, more := next()
			if more && err == nil && !wanted[l.ID] {
				continue
			}
			taken++
			if !more || !yield(l, err) {
				return
			}
		}
	}
	restore.Progress = func(stage dlq.Stage, done, _ int) { h.progress(stage, total.Done+done, total.Selected) }
	for total.Done < total.Selected {
		restore.Count = min(total.Selected-total.Done, lettersPerNote)
		part, err := restore.Run(ctx, u.queue.via.SQS)
		copies = append(copies, part.Messages...)
		total.Done, total.MaybeDuplicated, total.Problems = len(copies), total.MaybeDuplicated+part.MaybeDuplicated, part.Problems
		if part.RecordErr != nil {
			h.warnf("the failure records were not restored: %v", part.RecordErr)
		}
		var ids strings.Builder
		for _, c := range part.Messages {
			ids.WriteString("\n" + c.ID) // a line that a kill cut short must not spoil the next
		}
		_, noteErr := list.WriteString(ids.String())
		if err = errors.Join(err, noteErr); err != nil || part.Left() > 0 {
			return copies, err
		}
	}
	return copies, nil
}
