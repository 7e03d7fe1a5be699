package dlq

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"time"
)

// maxUnfiled is how much a spool keeps in memory where it can make no file.
const maxUnfiled = 64 << 20

// Spool keeps any number of values in little memory, by way of a private
// temporary file. The zero value is ready, and must be closed.
type Spool[T any] struct {
	index  []spooled
	buffer spillBuffer
}

type spooled struct {
	place
	order int64
}

// Add keeps a value. Values come back by time, and then in the order added.
func (s *Spool[T]) Add(value T, at time.Time) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	s.index = append(s.index, spooled{s.buffer.put(data), at.UnixMilli()})
	if s.buffer.tail.Len() > maxUnfiled {
		return fmt.Errorf("keep messages in a temporary file (TMPDIR says where): %w", s.buffer.err)
	}
	return nil
}

// Len is the number of values kept.
func (s *Spool[T]) Len() int { return len(s.index) }

// All yields the values. It can be called again.
func (s *Spool[T]) All() iter.Seq2[T, error] {
	slices.SortStableFunc(s.index, func(a, b spooled) int { return cmp.Compare(a.order, b.order) })
	return func(yield func(T, error) bool) {
		for _, entry := range s.index {
			var value T
			data, err := s.buffer.get(entry.place)
			if err == nil {
				err = json.Unmarshal(data, &value)
			}
			if !yield(value, err) || err != nil {
				return
			}
		}
	}
}

// Close drops the values.
func (s *Spool[T]) Close() error {
	s.index = nil
	return s.buffer.empty()
}
