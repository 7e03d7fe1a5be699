package ops

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/aws/target"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/archive"
	"github.com/sqsward/sqsward/internal/dlq/erase"
	"github.com/sqsward/sqsward/internal/dlq/sink"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/history"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// findSources also says which of them hold messages, which cannot be searched without spending their receives.
func (e *erasing) findSources(ctx context.Context, queue deadLetters) {
	urls, err := queue.sources(ctx)
	e.Idle = err == nil
	for _, url := range urls {
		name := target.AddressOf(url).Name
		e.Sources = append(e.Sources, name)
		if source, err := queueinfo.Read(ctx, queue.via.SQS, url); err != nil {
			e.Idle = false
			e.notSearched("any messages in %s, which may yet become dead letters", name)
		} else if n := source.Depth.Total(); n > 0 {
			e.Idle = false
			e.notSearched("about %s in %s, which may yet become dead letters", termtext.Plural(n, "message"), name)
		}
	}
	if !e.ByText {
		e.notSearched("the records of messages that are in no archive and are no longer dead letters, which only a search for text can find")
	}
	e.notSearched("your own exports and reports, bodies kept in S3, logs, notifications, backups, and what an open console has read")
}

func (e *erasing) notSearched(format string, args ...any) {
	if place := fmt.Sprintf(format, args...); !slices.Contains(e.result.NotSearched, place) {
		e.result.NotSearched = append(e.result.NotSearched, place)
	}
}

// findArchives lists those that sqsward named by itself, those that the request names, and
// the user's own as far as the history knows them.
func (e *erasing) findArchives(ctx context.Context, queue deadLetters) error {
	add := func(a erase.Archive) {
		info, err := os.Stat(a.Path)
		if a.Path = absolute(a.Path); err == nil && info.Mode().IsRegular() && !slices.ContainsFunc(e.Archives, func(b erase.Archive) bool { return b.Path == a.Path }) {
			e.Archives = append(e.Archives, a)
		}
	}
	ours := func(infix string) *regexp.Regexp {
		return regexp.MustCompile(`^` + regexp.QuoteMeta(queue.Name) + infix + `-\d{8}-\d{6}\.jsonl$`)
	}
	// Without a state directory, there is nothing in one.
	originals, _ := e.stateDir(originalsFolder)
	discards, _ := e.discardsDir(queue.ARN())
	for folder, name := range map[string]*regexp.Regexp{originals: ours(""), discards: regexp.MustCompile(`\.jsonl$`), ".": ours("-discarded")} {
		files, err := os.ReadDir(folder)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && folder != "." {
			return err
		}
		for _, file := range files {
			if name.MatchString(file.Name()) {
				add(erase.Archive{Path: filepath.Join(folder, file.Name()), Discarded: folder != originals})
			}
		}
	}
	for _, path := range e.Files {
		if _, err := archive.Blank(path, false, func(dlq.Letter) (bool, error) { return false, nil }); err != nil {
			return problem.Hintf(problem.FixField, "file takes an export or an archive in JSON Lines: %w", err)
		}
		add(erase.Archive{Path: path})
	}
	if e.Store == nil {
		return nil
	}
	entries, err := history.List(ctx, e.Store, time.Time{})
	if err != nil {
		return fmt.Errorf("nothing was erased, because the store cannot be read: %w", err)
	}
	for _, entry := range entries {
		if entry.File == "" || entry.File == history.Erased || !concerns(entry, queue.ARN()) {
			continue
		}
		add(erase.Archive{Path: entry.File, Discarded: entry.Kind == history.Discard, Foreign: !ours("-discarded").MatchString(filepath.Base(entry.File))})
		if sink.IsS3(entry.File) {
			e.notSearched("the archives in %s", entry.File[:strings.LastIndex(entry.File, "/")+1])
		} else if entry.Kind != history.Import && entry.User != e.localUser() && !exists(entry.File) {
			e.notSearched("%s, an archive that %s wrote; run this on that machine too", entry.File, entry.User)
		}
	}
	return nil
}
