package ops

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/worker"
)

// Each dead-letter queue has a folder of archives, with these files beside them.
const (
	// unfinishedMark ends the name of an empty file which says that some of an archive may not have been deleted.
	unfinishedMark = ".unfinished"
	// undoneMark ends the name of an empty file which says that an archive has nothing more to send back.
	undoneMark = ".undone"
	// restoredList has ids that have been sent back. It is only read; an undo now leaves marks in the store.
	restoredList = "restored.txt"
)

// discardsDir lets a discard be undone later from any working folder.
func (o *Ops) discardsDir(dlqARN string) (string, error) {
	queue, err := queueinfo.ParseARN(dlqARN)
	if err != nil {
		return "", err
	}
	return o.stateDir("discarded", queue.Region, queue.Account, queue.Name)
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
	file := filepath.Join(dir, fmt.Sprintf("%s-%s.jsonl", stamp(), rand.Text()[:6]))
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(file+unfinishedMark, nil, 0o600)); err != nil {
		return Discarded{}, err
	}
	result, err := o.On(p.Ref).Discard(ctx, DiscardRequest{Reading: reading, File: file, Reason: reason, checked: true}, h)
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
	list, err := os.ReadFile(filepath.Join(filepath.Dir(file), restoredList))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	u, listed := &Undo{File: file, queue: queue}, setOf(strings.Fields(string(list)))
	found, err := o.importArchive(ctx, ImportRequest{Name: file, DryRun: true, only: func(id string) bool {
		if listed[id] {
			u.Restored++
		}
		return !listed[id]
	}}, h)
	u.IDs, u.Restored = found.unsent, u.Restored+found.Before
	if err == nil && len(u.IDs) > 0 && exists(file+unfinishedMark) {
		err = o.leaveOutUndeleted(ctx, u, h)
	}
	return u, err
}

// importArchive goes on past damage, since a discard that is killed leaves its last line cut short.
func (o *Ops) importArchive(ctx context.Context, r ImportRequest, h Hooks) (Imported, error) {
	file, err := os.Open(r.Name)
	if err != nil {
		return Imported{}, err
	}
	defer func() { _ = file.Close() }() // it is only read
	r.SkipDamaged, r.words = true, "the undo of a discard"
	return o.Import(ctx, r, h, file)
}

func (o *Ops) leaveOutUndeleted(ctx context.Context, u *Undo, h Hooks) error {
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
	previewed := setOf(u.IDs)
	result, err = o.importArchive(ctx, ImportRequest{Name: u.File, Reason: reason, only: func(id string) bool { return previewed[id] }}, h)
	if err == nil && result.Done == result.Selected {
		_ = os.WriteFile(u.File+undoneMark, nil, 0o600) // without it, another undo is offered and finds nothing to send
	}
	return result, err
}
