package dlq

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestASpoolSortsWhatOutgrowsMemoryAndLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	const values = 100
	padding := strings.Repeat("x", spillAfter/40)
	var spool Spool[string]
	for i := range values {
		if err := spool.Add(strconv.Itoa(i)+padding, time.Unix(int64(-i), 0)); err != nil {
			t.Fatal(err)
		}
	}
	next := values - 1
	for value, err := range spool.All() {
		if err != nil || value != strconv.Itoa(next)+padding {
			t.Fatalf("got %.5q, %v; want %d", value, err, next)
		}
		next--
	}
	inMemory, err := spool.buffer.tail.Len(), spool.Close()
	if files, _ := os.ReadDir(dir); next != -1 || inMemory >= spillAfter || err != nil || len(files) > 0 {
		t.Errorf("%d values missing, %d bytes in memory, error %v, files %v", next+1, inMemory, err, files)
	}
}

func TestAShelfLosesNothingWithoutATemporaryFolder(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	var s spillBuffer
	s.put(make([]byte, spillAfter))
	if data, err := s.get(s.put([]byte("receipt"))); err != nil || string(data) != "receipt" || s.err == nil {
		t.Errorf("got %q, %v; the spillBuffer reports %v", data, err, s.err)
	}
}
