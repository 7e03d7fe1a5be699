package dlq

import (
	"bytes"
	"errors"
	"os"
)

const spillAfter = 1 << 20

// spillBuffer keeps pieces of data in bounded memory: past 1 MiB they go to a private
// temporary file. If that cannot be written they stay in memory, and err says why.
type spillBuffer struct {
	tail   bytes.Buffer // what is not in the file yet
	file   *os.File
	filed  int64
	linked bool // the file still has a name
	err    error
}

// place is where a piece is in a spillBuffer.
type place struct {
	offset int64
	size   int
}

func (s *spillBuffer) put(data []byte) place {
	at := place{s.filed + int64(s.tail.Len()), len(data)}
	s.tail.Write(data)
	if s.tail.Len() >= spillAfter && s.err == nil {
		s.err = s.spill()
	}
	return at
}

func (s *spillBuffer) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "sqsward-"); err != nil {
			return err
		}
		// Without a name, the file cannot outlive a killed process. Windows insists on one.
		s.linked = os.Remove(s.file.Name()) != nil
	}
	if _, err := s.file.Write(s.tail.Bytes()); err != nil {
		return err
	}
	s.filed += int64(s.tail.Len())
	s.tail.Reset()
	return nil
}

func (s *spillBuffer) get(at place) ([]byte, error) {
	data := make([]byte, at.size)
	if at.offset >= s.filed {
		copy(data, s.tail.Bytes()[at.offset-s.filed:])
		return data, nil
	}
	_, err := s.file.ReadAt(data, at.offset)
	return data, err
}

// empty drops every piece.
func (s *spillBuffer) empty() (err error) {
	if s.file != nil {
		err = s.file.Close()
	}
	if s.linked {
		err = errors.Join(err, os.Remove(s.file.Name()))
	}
	*s = spillBuffer{}
	return err
}
