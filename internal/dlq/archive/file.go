package archive

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sqsward/sqsward/internal/dlq"
)

// File is an archive on disk that only ever grows. It is a dlq.Archive.
type File struct {
	path   string
	file   *os.File
	writer Writer
}

// Append checks that path is an archive, or could become one. The file is
// created, for the user's eyes only, when the first letter is written.
func Append(path string) (*File, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return nil, fmt.Errorf("the archive needs a folder that exists: %w", err)
		}
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file, so the archive could not be synced to disk; name a regular file", path)
	default:
		if err := checkOpening(path); errors.Is(err, errForeign) {
			return nil, fmt.Errorf("%w; name a new file", err)
		} else if err != nil {
			return nil, err
		}
	}
	return &File{path: path}, nil
}

var errForeign = errors.New("is not an archive as sqsward writes it")

func checkOpening(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	// Lines that were erased are blank.
	reader := bufio.NewReader(file)
	for next, _ := reader.Peek(1); bytes.ContainsAny(next, " \r\n"); next, _ = reader.Peek(1) {
		_, _ = reader.Discard(1) // it has been peeked at
	}
	opening, err := io.ReadAll(io.LimitReader(reader, int64(len(linePrefix))))
	if !strings.HasPrefix(linePrefix, string(opening)) {
		err = fmt.Errorf("%s exists and %w", path, errForeign)
	}
	return errors.Join(err, file.Close())
}

// Write adds a letter, which is not safe before Sync.
func (f *File) Write(l dlq.Letter) error {
	if f.writer == nil {
		if err := f.open(); err != nil {
			return err
		}
	}
	return f.writer.Write(l)
}

func (f *File) open() (err error) {
	if f.file, err = os.OpenFile(f.path, os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600); err != nil {
		return err
	}
	size, err := f.file.Seek(0, io.SeekEnd)
	last := []byte{'\n'}
	if size > 0 {
		_, err = f.file.ReadAt(last, size-1)
	}
	if err == nil && last[0] != '\n' { // a line cut short by a kill must not spoil the next
		_, err = f.file.WriteString("\n")
	}
	if err == nil {
		f.writer = NewWriter(f.file)
	}
	return err
}

// Sync returns once the letters, and the file's name, are on the disk.
func (f *File) Sync() error {
	if f.writer == nil {
		return nil
	}
	if err := f.writer.Flush(); err != nil {
		return err
	}
	if err := f.file.Sync(); err != nil {
		return err
	}
	// Not every system can sync a folder; those that cannot have no need to.
	if folder, err := os.Open(filepath.Dir(f.path)); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
	return nil
}

// Close closes the file without syncing it.
func (f *File) Close() error {
	if f.file == nil {
		return nil
	}
	return f.file.Close()
}
