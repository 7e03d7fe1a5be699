package ops

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/dlq/archive"
	"github.com/sqsward/sqsward/internal/dlq/sink"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/storeurl"
)

// stateDir is a folder beside the default store, where a script's working folder does not matter.
func (o *Ops) stateDir(names ...string) (string, error) {
	state, err := storeurl.ParseIn("", o.getenv)
	if err != nil || state.Path == "" {
		return "", errors.New("there is no state directory; set HOME or XDG_STATE_HOME")
	}
	return absolute(filepath.Join(filepath.Dir(state.Path), filepath.Join(names...))), nil
}

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}

const (
	originalsFolder = "originals"
	// stampLayout is the time in the name of an archive.
	stampLayout = "20060102-150405"
)

func stamp() string { return time.Now().UTC().Format(stampLayout) }

// originals archives the dead letters that no queue gets an exact copy of.
type originals struct {
	folder  func() (string, error) // of the default archive
	path    string
	file    *archive.File
	written bool
}

// newOriginals makes no file.
func (o *Ops) newOriginals(path, queue string) (*originals, error) {
	if path == "" {
		return &originals{path: queue + "-" + stamp() + ".jsonl", folder: func() (string, error) { return o.stateDir(originalsFolder) }}, nil
	}
	file, err := localArchive("archive", path)
	return &originals{path: absolute(path), file: file}, err
}

// localArchive makes no file. Field is the request's name for the path.
func localArchive(field, path string) (*archive.File, error) {
	if path == "-" || sink.IsS3(path) {
		return nil, problem.Hintf(problem.FixField, "%s must be a file on this machine, so that it can be synced to disk before anything is deleted", field)
	}
	file, err := archive.Append(path)
	if err != nil {
		return nil, problem.Invalid(err)
	}
	return file, nil
}

func (a *originals) Write(l dlq.Letter) error {
	if a.file == nil {
		if err := a.openDefault(); err != nil {
			return unsaved(err)
		}
	}
	a.written = true
	return unsaved(a.file.Write(l))
}

func (a *originals) openDefault() error {
	folder, err := a.folder()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	a.path = filepath.Join(folder, a.path)
	a.file, err = archive.Append(a.path)
	return err
}

func (a *originals) Sync() error {
	if a.file == nil {
		return nil
	}
	return unsaved(a.file.Sync())
}

func unsaved(err error) error {
	if err == nil {
		return nil
	}
	return &problem.Error{Hint: problem.OtherArchive, Err: fmt.Errorf("the originals cannot be saved, so their copies were not sent: %w", err)}
}

// close gives the path, if the original of any of the copies may be there.
func (a *originals) close(copies []dlq.Copy) (path string, err error) {
	if !a.written {
		return "", nil
	}
	if len(copies) > 0 {
		path = a.path
	}
	return path, a.file.Close()
}
