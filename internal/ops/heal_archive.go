package ops

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/archive"
	"github.com/sqsward/sqsward/internal/dlq/sink"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/board"
	"github.com/sqsward/sqsward/internal/store/healing"
	"github.com/sqsward/sqsward/internal/store/history"
)

// expiringWithin is how near to its expiry a letter is archived.
const expiringWithin = 48 * time.Hour

func checkHealArchive(to string) error {
	switch {
	case to == "-", sink.IsS3(to) && strings.Trim(to[len("s3://"):], "/") == "":
		return problem.Hintf(problem.FixField, "archive takes a file, or s3://BUCKET/PREFIX")
	case to == "", sink.IsS3(to):
		return nil
	}
	if _, err := archive.Append(to); err != nil {
		return problem.Invalid(err)
	}
	return nil
}

// archiveExpiring exports the letters that will soon expire, and leaves them in the
// queue. Each is noted only once it is safe, so a kill can repeat one but not miss it.
func (r *Redrive) archiveExpiring(ctx context.Context, b *board.Board, to string, result *Healed) (err error) {
	var letters dlq.Spool[dlq.Letter]
	defer func() { err = errors.Join(err, letters.Close()) }()
	ids, err := r.readExpiring(ctx, &letters)
	if err != nil || len(ids) == 0 {
		return err
	}
	archived, err := healing.Archived(ctx, b, ids)
	if err != nil {
		r.hooks.warnf("the store cannot say which letters have been archived, so some may be archived again: %v", err)
	}
	var fresh []string
	for _, id := range ids {
		if !archived(id) {
			fresh = append(fresh, id)
		}
	}
	if len(fresh) == 0 || r.request.DryRun {
		result.Archived = len(fresh)
		return nil
	}
	write := func(out interface{ Write(dlq.Letter) error }) error {
		for l, err := range letters.All() {
			if err == nil && !archived(l.ID) {
				err = out.Write(l)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	if sink.IsS3(to) {
		to = fmt.Sprintf("%s/%s-%s.jsonl", strings.TrimRight(to, "/"), r.dlq.Name, stamp())
	} else {
		to = absolute(to)
	}
	// The history is how an erase finds the archive.
	record := r.ops.newRecording(r.hooks, r.dlq.via, r.dlq.Address, history.Entry{Kind: history.Archive, Reason: r.request.Reason, File: to, Selected: len(fresh)})
	record.begin(ctx)
	defer func() {
		record.count(dlq.Outcome{Selected: len(fresh), Done: result.Archived}, false)
		record.end(ctx, err, nil)
	}()
	if sink.IsS3(to) {
		err = r.ops.write(ctx, Output{File: to}, nil, func(w io.Writer) error {
			out := archive.NewWriter(w)
			return errors.Join(write(out), out.Flush())
		})
	} else if file, openErr := archive.Append(to); openErr == nil {
		err = errors.Join(write(file), file.Sync(), file.Close())
	} else {
		err = openErr
	}
	if err != nil {
		return fmt.Errorf("archive the letters that will soon expire: %w", err)
	}
	result.Archived, result.Archive = len(fresh), to
	return healing.NoteArchived(context.WithoutCancel(ctx), b, fresh)
}

func (r *Redrive) readExpiring(ctx context.Context, letters *dlq.Spool[dlq.Letter]) (ids []string, err error) {
	t, err := r.ops.triage(ctx, Reading{}, r.hooks)
	if err != nil {
		return nil, err
	}
	queue, source := r.dlq, r.request.Config.Source
	if queue.Info, err = queueinfo.Read(ctx, queue.via.SQS, queue.URL); err != nil {
		return nil, err
	}
	t.awaitCounts = true
	view, err := t.read(ctx, queue, func(l dlq.Letter) error {
		if time.Until(l.ExpiresAt) > expiringWithin || (source != "" && l.Source != "" && l.Source != source) {
			return nil
		}
		ids = append(ids, l.ID)
		return letters.Add(l, l.SentAt)
	})
	if view.Partial {
		r.hooks.warnf("letters that could not be read were not archived: %s", WhyPartial(view))
	}
	return ids, err
}
