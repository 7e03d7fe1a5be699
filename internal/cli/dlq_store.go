package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/sqsward/sqsward/internal/store"
	"github.com/sqsward/sqsward/internal/store/storeurl"
	"github.com/sqsward/sqsward/worker"
)

// triageStore is where a dlq command looks for failure records.
type triageStore struct {
	at      storeurl.Location
	store   worker.Store // nil if there is none
	release func() error
}

// open does nothing the second time. Unless create is set it makes no file, so
// that a mistyped path is noticed.
func (s *triageStore) open(ctx context.Context, a *app, create bool) (err error) {
	if s.at.Kind != "" {
		return nil
	}
	if s.at, err = storeurl.ParseIn(a.cfg.Store.URL, a.getenv); err != nil {
		return usageError(err)
	}
	if _, err := os.Stat(s.at.Path); s.at.Kind == storeurl.SQLite && !create && err != nil {
		if !s.at.Default || (!errors.Is(err, fs.ErrNotExist) && s.at.Path != "") {
			a.warnf("there are no failure records to read: %v", err)
		}
		return nil
	}
	cfg, err := a.awsConfig(ctx)
	if err != nil {
		return err
	}
	if s.store, s.release, err = store.Open(ctx, s.at, cfg); err != nil {
		s.store = unopenedStore{err} // dead letters matter more than their records
	}
	return nil
}

func (s *triageStore) close() error {
	if s.release == nil {
		return nil
	}
	return s.release()
}

// hint explains a lack of records.
func (s *triageStore) hint() string {
	if s.at.Kind == storeurl.None {
		return "No records were looked up, as store.url is none."
	}
	return fmt.Sprintf("Records were looked up in %s; store.url has to be what the workers use.", s.at)
}

// unopenedStore makes records count as unreadable, where no store would make them absent.
type unopenedStore struct{ err error }

func (s unopenedStore) Load(context.Context, ...string) (map[string]worker.Item, error) {
	return nil, s.err
}

func (s unopenedStore) Swap(context.Context, string, string, worker.Item) (bool, error) {
	return false, s.err
}
