package ops

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/archive"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/evidence"
	"github.com/sqsward/sqsward/internal/store/history"
	"github.com/sqsward/sqsward/internal/store/storeurl"
)

// originals archives the dead letters that a replay edits.
type originals struct {
	path  string
	named bool
	hooks Hooks
	file  *archive.File
	// failed means that the default archive could not be written. Scripts from
	// before there was one must go on working, so that is only a warning.
	failed bool
}

// newOriginals makes no file. The default is beside the default store, where a
// script's working folder does not matter.
func (o *Ops) newOriginals(path string, queue string, h Hooks) (*originals, error) {
	if path == "-" || strings.HasPrefix(path, "s3://") {
		return nil, problem.Hintf(problem.FixField, "archive must be a file on this machine, so that it can be synced to disk before anything is deleted")
	}
	if path != "" {
		file, err := archive.Append(path)
		if err != nil {
			return nil, problem.Invalid(err)
		}
		return &originals{path: absolute(path), named: true, file: file}, nil
	}
	kept := &originals{hooks: h}
	if state, err := storeurl.ParseIn("", o.getenv); err == nil && state.Path != "" {
		kept.path = filepath.Join(filepath.Dir(state.Path), "originals", fmt.Sprintf("%s-%s.jsonl", queue, time.Now().UTC().Format("20060102-150405")))
	}
	return kept, nil
}

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}

func (a *originals) Write(l dlq.Letter) error {
	if a.file == nil && !a.failed {
		_ = a.tolerate(a.open())
	}
	if a.failed {
		return nil
	}
	return a.tolerate(a.file.Write(l))
}

func (a *originals) open() (err error) {
	if a.path == "" {
		return errors.New("there is no state directory")
	}
	if err := os.MkdirAll(filepath.Dir(a.path), 0o700); err != nil {
		return err
	}
	a.file, err = archive.Append(a.path)
	return err
}

func (a *originals) Sync() error {
	if a.file == nil || a.failed {
		return nil
	}
	return a.tolerate(a.file.Sync())
}

func (a *originals) tolerate(err error) error {
	if err == nil || a.named {
		return err
	}
	a.failed = true
	a.hooks.warnf("the originals of the edited messages are not being archived: %v", err)
	return nil
}

// close gives the path, if any of copies has its original there.
func (a *originals) close(copies []dlq.Copy) (path string, err error) {
	if a.file == nil {
		return "", nil
	}
	if !a.failed && slices.ContainsFunc(copies, func(c dlq.Copy) bool { return c.Edited }) {
		path = a.path
	}
	return path, a.file.Close()
}

func (r *recording) countReplay(result Replayed) {
	r.count(result.Outcome, result.Partial)
	r.To, r.File = strings.Join(slices.Sorted(maps.Keys(result.Destinations)), ", "), result.Archive
	r.Succeeded, r.Causes, r.Basis, r.Detail = result.Outcomes[string(evidence.Succeeded)], result.FailedAgain, result.Basis, result.Stopped
	for _, n := range result.FailedAgain {
		r.Failed += n
	}
	switch {
	case result.Stopped != "":
		r.Outcome = history.Stopped
	case r.Failed > 0:
		r.Outcome = history.FailedAgain
	}
}
