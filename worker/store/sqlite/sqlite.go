// Package sqlite is a [worker.Store] in one file, which all the workers and
// commands of a machine can use at once. It needs no cgo. The file must be on a
// local disk: SQLite's locks do not work across a network file system.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/sqsward/sqsward/worker"
)

var (
	errClosed   = errors.New("it is closed")
	errReplaced = errors.New("the file was deleted or replaced, so what it held is lost; going on with the file that is there now")
)

// Store keeps items in a SQLite database. If the file is deleted or replaced,
// one call fails to say so, and later calls use a file at the same path.
type Store struct {
	name, path string // as given, and absolute

	mu      sync.RWMutex
	current *database // nil if it could not be opened again
	closed  bool
}

// Open opens the store at path. A missing file or folder is created, for the
// user's eyes only. A database written by a newer sqsward, or by another
// program, is refused and left as it is.
func Open(ctx context.Context, path string) (*Store, error) {
	s := &Store{name: path}
	var err error
	if s.path, err = filepath.Abs(path); err == nil {
		s.current, err = newDatabase(ctx, s.path)
	}
	if err != nil {
		return nil, s.wrap(err)
	}
	return s, nil
}

// Close waits for the swaps that are being written, then closes the file.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.current == nil {
		return nil
	}
	return s.wrap(s.current.close())
}

// Load implements [worker.Store].
func (s *Store) Load(ctx context.Context, keys ...string) (map[string]worker.Item, error) {
	d, err := s.database(ctx)
	if err != nil {
		return nil, s.wrap(err)
	}
	items, err := d.load(ctx, keys)
	return items, s.wrap(err)
}

// Swap implements [worker.Store].
func (s *Store) Swap(ctx context.Context, key, old string, next worker.Item) (bool, error) {
	d, err := s.database(ctx)
	if err != nil {
		return false, s.wrap(err)
	}
	stored, err := d.swap(ctx, key, old, next)
	return stored, s.wrap(err)
}

// database makes sure that what is written can be read by others. SQLite would
// go on writing to a deleted file without a word.
func (s *Store) database(ctx context.Context) (*database, error) {
	s.mu.RLock()
	d := s.current
	s.mu.RUnlock()
	if d != nil && d.inPlace(s.path) {
		return d, nil
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return nil, errClosed
	case s.current != nil && s.current != d:
		return s.current, nil // another call has opened it again
	case s.current != nil:
		s.current = nil
		return nil, errors.Join(errReplaced, d.abandon(s.path))
	}
	var err error
	s.current, err = newDatabase(ctx, s.path)
	return s.current, err
}

func (s *Store) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("store %s: %w", s.name, err)
}
