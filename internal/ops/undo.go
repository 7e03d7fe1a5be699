package ops

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/storeurl"
)

// undoneMark ends the name of an empty file that says that an archive has been sent back.
const undoneMark = ".undone"

// discardsDir is beside the default store, so that a discard can be undone later
// from any working folder.
func (o *Ops) discardsDir() (string, error) {
	state, err := storeurl.ParseIn("", o.getenv)
	if err != nil || state.Path == "" {
		return "", errors.New("there is no state directory for the archive of a discard; set HOME or XDG_STATE_HOME")
	}
	return absolute(filepath.Join(filepath.Dir(state.Path), "discarded")), nil
}

// DiscardPreviewed is Discard for the letters of a preview, into an archive of
// their own that UndoDiscard can send back.
func (o *Ops) DiscardPreviewed(ctx context.Context, p *Preview, reason string, h Hooks) (Discarded, error) {
	reading, err := p.reading()
	if err != nil {
		return Discarded{}, err
	}
	dir, err := o.discardsDir()
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return Discarded{}, err
	}
	name := fmt.Sprintf("%s-%s-%s.jsonl", p.DLQ, time.Now().UTC().Format("20060102-150405"), rand.Text()[:6])
	return o.On(p.Ref).Discard(ctx, DiscardRequest{Reading: reading, File: filepath.Join(dir, name), Reason: reason}, h)
}

// CanUndo reports whether file is an archive that DiscardPreviewed made on this
// machine, and that has not been sent back.
func (o *Ops) CanUndo(file string) bool {
	dir, err := o.discardsDir()
	if err != nil || filepath.Dir(file) != dir || filepath.Ext(file) != ".jsonl" {
		return false
	}
	_, missing := os.Stat(file)
	_, unmarked := os.Stat(file + undoneMark)
	return missing == nil && errors.Is(unmarked, fs.ErrNotExist)
}

// UndoRequest asks for a discard's archive to go back to the dead-letter queue.
type UndoRequest struct {
	File   string
	Reason string
	DryRun bool
}

// UndoDiscard sends an archive back at most once, however many ask.
func (o *Ops) UndoDiscard(ctx context.Context, r UndoRequest, h Hooks) (result Imported, err error) {
	refusal := problem.Invalidf("this discard has been undone already, or its archive is not on this machine")
	if !o.CanUndo(r.File) {
		return result, refusal
	}
	file, err := os.Open(r.File)
	if err != nil {
		return result, err
	}
	defer func() { _ = file.Close() }() // it is only read
	if !r.DryRun {
		mark, err := os.OpenFile(r.File+undoneMark, os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			return result, refusal
		} else if err != nil {
			return result, err
		}
		defer func() {
			_ = mark.Close() // it is empty
			if result.Done+result.MaybeDuplicated == 0 {
				_ = os.Remove(mark.Name()) // if it stays, an import still works
			}
		}()
	}
	return o.Import(ctx, ImportRequest{Name: r.File, Reason: r.Reason, DryRun: r.DryRun}, h, file)
}
