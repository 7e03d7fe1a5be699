package compat

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/internal/ops"
)

// testdata/discarded-v1 is never written again. It has a discard that was undone,
// and one that did not finish, with the same letter and one more.
func TestDiscardsOfFormat1AreUndoneOnce(t *testing.T) {
	state := t.TempDir()
	discarded := filepath.Join(state, "sqsward", "discarded")
	check(t, os.CopyFS(discarded, os.DirFS("testdata/discarded-v1")))
	dir := filepath.Join(discarded, "us-east-1", emulator.Account, "orders-dlq")
	synctest.Test(t, func(t *testing.T) {
		emu := emulatortest.Start(t, emulator.Options{})
		q := emu.Queue("orders", emulatortest.QueueOptions{MaxReceives: 3})
		cfg, err := config.Load(config.Sources{Env: []string{"SQSWARD_QUEUE=orders", "SQSWARD_STORE_URL=none"}})
		check(t, err)
		o, err := ops.New(cfg, ops.Process{Getenv: func(name string) string { return map[string]string{"XDG_STATE_HOME": state}[name] }, AWS: new(emu.AWSConfig())})
		check(t, err)
		if o.CanUndo(q.DLQ.ARN, filepath.Join(dir, "20000101-000100-UNDONE.jsonl")) {
			t.Error("a discard can be undone twice")
		}
		readQueue := false
		undo, err := o.PreviewUndo(t.Context(), filepath.Join(dir, "20000101-000200-KILLED.jsonl"), ops.Hooks{Progress: func(dlq.Stage, int, int) { readQueue = true }})
		check(t, err)
		_, err = o.UndoDiscard(t.Context(), undo, "", ops.Hooks{})
		check(t, err)
		if got := q.DLQ.Bodies(); !readQueue || !slices.Equal(got, []string{`{"id":"interrupted"}`}) {
			t.Errorf("restored %q; the queue was read first: %v", got, readQueue)
		}
	})
}
