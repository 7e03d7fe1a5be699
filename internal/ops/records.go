package ops

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store"
	"github.com/sqsward/sqsward/internal/store/storeurl"
	"github.com/sqsward/sqsward/worker"
)

// records is the one store, opened on first use.
type records struct {
	site store.Site

	mu      sync.Mutex
	opened  worker.Store // nil if there is none
	release func() error
}

// open tries again after a failure, as a worker may since have made the store.
func (r *records) open(ctx context.Context) (worker.Store, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.release == nil {
		opened, release, err := r.site.Open(ctx)
		if err != nil {
			return nil, err
		}
		r.opened, r.release = opened, release
	}
	return r.opened, nil
}

// forLetters never fails, since dead letters matter more than their records.
func (r *records) forLetters(ctx context.Context) worker.Store {
	opened, err := r.open(ctx)
	if err != nil {
		return unopenedStore{err}
	}
	return opened
}

// forReading makes no file, so that a mistyped path is noticed.
func (r *records) forReading(ctx context.Context, h Hooks) worker.Store {
	absent := r.site.Absent()
	if absent == nil {
		return r.forLetters(ctx)
	}
	if !r.site.Default || (!errors.Is(absent, fs.ErrNotExist) && r.site.Path != "") {
		h.warnf("there are no failure records to read: %v", absent)
	}
	return nil
}

// awaitsFirstWorker reports whether store.url names a missing file in a folder that
// exists. Either no worker has started yet, or the name is mistyped.
func (r *records) awaitsFirstWorker() bool {
	if r.site.Default || !errors.Is(r.site.Absent(), fs.ErrNotExist) {
		return false
	}
	_, err := os.Stat(filepath.Dir(r.site.Path))
	return err == nil
}

// misplaced says why a file that store.url names cannot be read.
func (r *records) misplaced() error {
	switch {
	case r.site.Default || r.site.Path == "":
		return nil
	case r.awaitsFirstWorker():
		return fmt.Errorf("%s does not exist, so either no worker has started yet, or store.url is mistyped", r.site.Path)
	}
	return r.site.Absent()
}

func (r *records) close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.release == nil {
		return nil
	}
	return r.release()
}

// WhyNoRecords explains a lack of failure records.
func (o *Ops) WhyNoRecords() string {
	if o.records.site.Kind == storeurl.None {
		return "No records were looked up, as store.url is none."
	}
	return fmt.Sprintf("Records were looked up in %s; check that store.url names the store that the workers use.", o.records.site.Location)
}

// unopenedStore makes records count as unreadable, where no store would make them absent.
type unopenedStore struct{ err error }

func (s unopenedStore) Load(context.Context, ...string) (map[string]worker.Item, error) {
	return nil, s.err
}

func (s unopenedStore) Swap(context.Context, string, string, worker.Item) (bool, error) {
	return false, s.err
}

// forWriting makes the default file if need be. A named one has to exist, as a
// mistyped path would keep the history where nobody looks. It gives nil for no store.
func (r *records) forWriting(ctx context.Context) (worker.Store, error) {
	if absent := r.site.Absent(); absent != nil && !r.site.Default {
		return nil, absent
	}
	return r.open(ctx)
}

func (r *records) needStore(what string) error {
	if r.site.Kind == storeurl.None {
		return problem.Invalid(errors.New(what + " is kept in the store, and store.url is none; set it to the store that the workers use"))
	}
	return nil
}
