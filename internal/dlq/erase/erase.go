// Package erase removes what sqsward keeps of one customer outside the dead-letter
// queue: failure records, checkpoints, the history's text, and lines of archives.
package erase

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/archive"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/checkpoint"
	"github.com/sqsward/sqsward/internal/text/termtext"
	"github.com/sqsward/sqsward/worker"
)

// Eraser follows the letters that are being erased, and the text that they were found by.
type Eraser struct {
	// Match reports whether a letter is the customer's.
	Match func(context.Context, dlq.Letter) (bool, error)
	// Mentions are removed from the history, wherever any of them is.
	Mentions []dlq.Phrase
	// ByText means that the one mention is what the letters were found by, so that whatever else has it goes too.
	ByText bool

	Store worker.Store // nil if there is none
	// Sources are the names of the queues whose records may be erased for their text alone.
	Sources []string
	// Idle means that those queues are empty, so that none of their workflows is under way.
	Idle     bool
	Archives []Archive

	// Each is true if its message is known to be in no queue but the dead-letter queue,
	// and false if it is only linked to such a message.
	ids, checkpoints map[string]bool
	// claims are the first ids of renewed messages, each with the content of the message that names it.
	claims map[string]string
}

// Archive is a file that may hold letters.
type Archive struct {
	Path string
	// Discarded means that its letters were not sent on.
	Discarded bool
	// Foreign means that it is the user's own, and is only searched.
	Foreign bool
}

// Found is what was erased, or would be.
type Found struct {
	Records     int `json:"records"`
	Checkpoints int `json:"checkpoints"`
	History     int `json:"history_items"`
	// Archived counts messages by the path of their archive.
	Archived map[string]int `json:"archived,omitempty"`
	// Left says where the customer's data is, or may be, still held.
	Left []error `json:"-"`
}

// Any reports whether there is something to erase.
func (f Found) Any() bool { return f.Records+f.Checkpoints+f.History+len(f.Archived) > 0 }

// Add notes a dead letter that is to be erased.
func (e *Eraser) Add(l dlq.Letter) { e.add(l, true) }

func (e *Eraser) add(l dlq.Letter, ended bool) {
	note(&e.ids, l.ID, ended)
	if l.FirstID != "" {
		e.claim(l.FirstID, string(l.Mark()), ended)
	}
	if l.Record != nil {
		note(&e.checkpoints, l.Record.Checkpoint, ended)
	}
}

// claim notes a first id, which any sender can forge. It is followed once the store has been asked.
func (e *Eraser) claim(firstID, content string, ended bool) {
	if e.claims == nil {
		e.claims = map[string]string{}
	}
	e.claims[firstID] = content
	note(&e.ids, checkpoint.RenewedID(firstID, content), ended)
}

func note(set *map[string]bool, name string, ended bool) {
	if *set == nil {
		*set = map[string]bool{}
	}
	if name != "" {
		(*set)[name] = (*set)[name] || ended
	}
}

// Survey changes nothing.
func (e *Eraser) Survey(ctx context.Context) (Found, error) {
	var found Found
	if err := e.blankArchives(ctx, false, &found); err != nil {
		return found, err
	}
	return found, e.purgeStore(ctx, false, &found)
}

// Purge adds what it erases to found, and may be called again after more letters have been
// added. It follows a Survey, and takes the archives last, as they lead to the rest.
func (e *Eraser) Purge(ctx context.Context, found *Found) error {
	found.Left = nil
	if err := e.purgeStore(ctx, true, found); err != nil {
		return err
	}
	return e.blankArchives(ctx, true, found)
}

// Compact removes the bytes of erased items, from a store that would keep them.
func (e *Eraser) Compact(ctx context.Context) error {
	if file, ok := e.Store.(interface{ Compact(context.Context) error }); ok {
		return file.Compact(ctx)
	}
	return nil
}

func (e *Eraser) mentions(text string) bool {
	return slices.ContainsFunc(e.Mentions, func(p dlq.Phrase) bool { return p.InText(text) })
}

func (e *Eraser) blankArchives(ctx context.Context, apply bool, found *Found) error {
	for _, a := range e.Archives {
		pick := func(l dlq.Letter) (bool, error) {
			if l.Cause == "" { // a line that a kill cut short, whose message was therefore not deleted
				return e.mentions(l.Body), ctx.Err()
			}
			match, err := e.Match(ctx, l)
			if dlq.EndsWork(err) || ctx.Err() != nil {
				return false, cmp.Or(ctx.Err(), err)
			}
			if match = match || e.ids[l.ID]; match {
				e.add(l, a.Discarded)
			}
			return match, nil
		}
		var n int
		var err error
		if a.Foreign {
			n, err = archive.Count(a.Path, pick)
		} else {
			n, err = archive.Blank(a.Path, apply, pick)
		}
		switch {
		case dlq.EndsWork(err) || ctx.Err() != nil:
			return cmp.Or(ctx.Err(), err)
		case a.Foreign && n > 0:
			err := fmt.Errorf("%s, which is your own file, holds %s", a.Path, termtext.Plural(n, "matching message"))
			found.Left = append(found.Left, &problem.Error{Kind: problem.Trouble, Hint: problem.EraseFile, Err: err, Subject: a.Path})
		case a.Foreign:
		case err != nil:
			found.Left = append(found.Left, fmt.Errorf("an archive could not be erased from: %w", err))
		case n > 0:
			if found.Archived == nil {
				found.Archived = map[string]int{}
			}
			found.Archived[a.Path] += n
		}
	}
	return nil
}
