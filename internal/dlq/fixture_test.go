package dlq

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/store/memory"
)

// fixture is a source queue, its dead-letter queue and a store, on virtual time.
type fixture struct {
	*emulatortest.Env
	t     *testing.T
	jobs  *emulatortest.Queue
	store worker.Store

	awaitCounts bool
}

func onQueue(t *testing.T, name string, options emulator.Options, test func(*testing.T, *fixture)) {
	t.Helper()
	options.Latency = 20 * time.Millisecond
	synctest.Test(t, func(t *testing.T) {
		env := emulatortest.Start(t, options)
		test(t, &fixture{Env: env, t: t, jobs: env.Queue(name, emulatortest.QueueOptions{MaxReceives: 2}), store: memory.New()})
	})
}

func onStandard(t *testing.T, test func(*testing.T, *fixture)) {
	t.Helper()
	onQueue(t, "jobs", emulator.Options{}, test)
}

func onFIFO(t *testing.T, test func(*testing.T, *fixture)) {
	t.Helper()
	onQueue(t, "jobs.fifo", emulator.Options{}, test)
}

func (f *fixture) info(q *emulatortest.Queue) queueinfo.Info {
	f.t.Helper()
	info, err := queueinfo.Read(f.t.Context(), f.SQS, q.URL)
	if err != nil {
		f.t.Fatal(err)
	}
	return info
}

func (f *fixture) open() *Scan {
	f.t.Helper()
	scan, err := Open(f.t.Context(), f.SQS, f.info(f.jobs.DLQ), Options{Store: f.store, AwaitCounts: f.awaitCounts})
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { _ = scan.Close(context.Background()) })
	return scan
}

func (f *fixture) list(selection Selection) (letters []Letter, view View) {
	f.t.Helper()
	view, err := Read(f.t.Context(), f.SQS, f.info(f.jobs.DLQ), Options{Store: f.store, AwaitCounts: f.awaitCounts}, selection, func(l Letter) error {
		letters = append(letters, l)
		return nil
	})
	if err != nil {
		f.t.Fatal(err)
	}
	f.wantNothingHidden()
	return letters, view
}

func (f *fixture) replay(replay Replay) (Replayed, View) {
	f.t.Helper()
	scan := f.open()
	result, err := scan.Replay(f.t.Context(), replay)
	if err != nil {
		f.t.Fatal(err)
	}
	if err := scan.Close(f.t.Context()); err != nil {
		f.t.Fatal(err)
	}
	f.wantNothingHidden()
	return result, scan.View()
}

func (f *fixture) wantNothingHidden() {
	f.t.Helper()
	if stats := f.jobs.DLQ.Stats(); stats.InFlight > 0 || stats.OpenPolls > 0 {
		f.t.Errorf("the dead-letter queue was left with %+v", stats)
	}
}

// blame gives each message a failure record with this cause.
func (f *fixture) blame(cause string, ids ...string) {
	f.t.Helper()
	for _, id := range ids {
		value, _ := failure.Record{MessageID: id, Queue: f.jobs.Name, Attempts: []failure.Attempt{{Time: time.Now(), Cause: cause}}}.Encode()
		f.putRecord(id, value)
	}
}

func (f *fixture) putRecord(id string, value []byte) {
	f.t.Helper()
	item := worker.Item{Value: value, Revision: rand.Text(), Expires: time.Now().Add(failure.Retention)}
	if _, err := f.store.Swap(f.t.Context(), failure.Key(id), "", item); err != nil {
		f.t.Fatal(err)
	}
}

// fail answers every call of one operation with fault.
func (f *fixture) fail(operation string, fault emulator.Fault) {
	f.SetFaults(func(c emulator.Call) emulator.Fault {
		if c.Operation == operation {
			return fault
		}
		return emulator.Fault{}
	})
}

// numbers are the bodies that DeadLetterN gives n messages, in order.
func numbers(n int) []string {
	bodies := make([]string, n)
	for i := range bodies {
		bodies[i] = strconv.Itoa(i)
	}
	return bodies
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

func bodiesOf(letters []Letter) (bodies []string) {
	for _, l := range letters {
		bodies = append(bodies, l.Body)
	}
	return bodies
}
