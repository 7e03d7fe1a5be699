package sqlite

import (
	"crypto/rand"
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sqsward/sqsward/internal/test/storetest"
	"github.com/sqsward/sqsward/worker"
)

func open(tb testing.TB, path string) *Store {
	tb.Helper()
	s, err := Open(tb.Context(), path)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := s.Close(); err != nil {
			tb.Error(err)
		}
	})
	return s
}

func newPath(tb testing.TB) string { return filepath.Join(tb.TempDir(), "state", "store.db") }

func TestConformance(t *testing.T) {
	storetest.RunOnVirtualTime(t, func(t *testing.T) worker.Store { return open(t, newPath(t)) })
}

func TestFilesAndFolderArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
	path := newPath(t)
	storetest.Put(t, open(t, path), "key", time.Hour)
	for _, name := range []string{filepath.Dir(path), path, path + "-wal", path + "-shm"} {
		info, err := os.Stat(name)
		if err != nil {
			t.Fatal(err)
		}
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}

func TestPathIsTakenLiterally(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a b#c%41&mode=memory.db")
	first := open(t, path)
	storetest.Put(t, first, "key", time.Hour)
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		t.Fatalf("the data is not in %s: %v", path, err)
	}
	if items, err := open(t, path).Load(t.Context(), "key"); err != nil || len(items) != 1 {
		t.Errorf("after reopening: %v, %v", items, err)
	}
}

func TestForeignAndNewerFilesAreRefused(t *testing.T) {
	for want, statements := range map[string]string{
		"upgrade sqsward": "PRAGMA application_id = " + strconv.Itoa(applicationID) + "; PRAGMA user_version = 2; CREATE TABLE items (a)",
		"another program": "CREATE TABLE orders (id)",
	} {
		path := filepath.Join(t.TempDir(), "store.db")
		db, err := sql.Open("sqlite", path)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := db.Exec(statements); err != nil {
			t.Fatal(err)
		}
		_ = db.Close()
		before, _ := os.ReadFile(path)
		if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
		if after, _ := os.ReadFile(path); string(after) != string(before) {
			t.Errorf("%s: the refused file was changed", want)
		}
	}
}

func TestExpiredRowsAreSwept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, newPath(t))
		storetest.Put(t, s, "short", time.Minute)
		storetest.Put(t, s, "long", time.Hour)
		time.Sleep(sweepInterval)
		storetest.Put(t, s, "new", time.Hour)
		var keys string
		if err := s.current.db.QueryRow("SELECT group_concat(key ORDER BY key) FROM items").Scan(&keys); err != nil || keys != "long,new" {
			t.Errorf("rows = %q, %v; want long,new", keys, err)
		}
	})
}

func TestSwapAfterCloseFails(t *testing.T) {
	s := open(t, newPath(t))
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	if ok, err := s.Swap(t.Context(), "key", "", worker.Item{Revision: "1"}); ok || err == nil {
		t.Errorf("Swap = %v, %v; want an error", ok, err)
	}
}

func TestProcessesShareANewFileWithoutLosingAnUpdate(t *testing.T) {
	const processes, increments, pathVariable = 4, 50, "SQLITE_TEST_CHILD_PATH"
	if path := os.Getenv(pathVariable); path != "" {
		s := open(t, path)
		for range increments {
			storetest.Increment(t, s, "counter")
		}
		return
	}
	path := newPath(t)
	var children errgroup.Group
	for range processes {
		children.Go(func() error {
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
			child.Env = append(os.Environ(), pathVariable+"="+path)
			out, err := child.CombinedOutput()
			if err != nil {
				t.Logf("%s", out)
			}
			return err
		})
	}
	if err := children.Wait(); err != nil {
		t.Fatal(err)
	}
	if got := storetest.Increment(t, open(t, path), "counter") - 1; got != processes*increments {
		t.Errorf("counter = %d, want %d", got, processes*increments)
	}
}

func BenchmarkConcurrentSwaps(b *testing.B) {
	s := open(b, newPath(b))
	value := make([]byte, 400)
	b.SetParallelism(max(1, 200/runtime.GOMAXPROCS(0)))
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			item := worker.Item{Value: value, Revision: rand.Text(), Expires: time.Now().Add(time.Hour)}
			if ok, err := s.Swap(b.Context(), rand.Text(), "", item); !ok {
				b.Errorf("not stored: %v", err)
			}
		}
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "swaps/s")
}

func TestDeletedFileIsReportedOnceAndBegunAgain(t *testing.T) {
	for _, pattern := range []string{"store.db", "store.db*"} {
		dir := t.TempDir()
		path := filepath.Join(dir, "store.db")
		put := func(s *Store, key string) error {
			_, err := s.Swap(t.Context(), key, "", worker.Item{Revision: key, Expires: time.Now().Add(time.Hour)})
			return err
		}
		workers := map[string]*Store{"a": open(t, path), "b": open(t, path)}
		if err := put(workers["a"], "before"); err != nil {
			t.Fatal(err)
		}
		files, _ := filepath.Glob(filepath.Join(dir, pattern))
		for _, file := range files {
			if err := os.Remove(file); err != nil {
				t.Skipf("this system keeps an open file: %v", err)
			}
		}
		for name, s := range workers {
			if err := put(s, name); err == nil || !strings.Contains(err.Error(), "was deleted") {
				t.Errorf("the first swap of %s gave %v", name, err)
			}
			if err := put(s, name); err != nil {
				t.Errorf("the second swap of %s gave %v", name, err)
			}
		}
		if items, err := open(t, path).Load(t.Context(), "before", "a", "b"); err != nil || len(items) != 2 {
			t.Errorf("without %s, a new reader finds %v, %v", pattern, items, err)
		}
	}
}
