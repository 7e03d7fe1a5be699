//go:build unix

package console

import (
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"golang.org/x/sync/errgroup"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/store/sqlite"
)

const largeSnapshot = 100_000

// fillLarge gives each letter a body of about 300 bytes, and a record of three attempts.
func fillLarge(b *testing.B, r *rig, path string) (lastID string) {
	store, err := sqlite.Open(b.Context(), path)
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = store.Close() }()
	var writes errgroup.Group
	writes.SetLimit(256)
	for i := range largeSnapshot {
		sent := time.Now().Add(-time.Duration(i) * time.Second)
		body := fmt.Sprintf(`{"order_id":%d,"customer":{"name":"Customer %d","email":"customer%d@example.com"},"country":"DE","total":%d.50,`+
			`"items":[{"sku":"KETTLE-2","quantity":1},{"sku":"LAMP-7","quantity":2}],"address":{"street":"Long Street %d","city":"Leipzig","postcode":"04109"},"gift":false}`,
			9007199254740993+int64(i), i, i, i%500, i%90)
		lastID = r.jobs.DeadLetter(emulator.Message{Body: body, SentAt: sent})[0]
		record := failure.Record{MessageID: lastID, Queue: "jobs", SentAt: sent}
		for n := 1; n <= 3; n++ {
			record.Add(failure.Attempt{
				Time: sent, ReceiveCount: n, Class: "transient", Cause: fmt.Sprint("http-", 500+i%4), Phase: failure.PhaseFinal, Host: "worker-1",
				Error: fmt.Sprint("the endpoint answered ", 500+i%4), Detail: fmt.Sprintf("no rate table for order %d", i), LogRef: fmt.Sprintf("%09d%d", i, n),
			})
		}
		writes.Go(func() error {
			value, err := record.Encode()
			if err == nil {
				_, err = store.Swap(b.Context(), failure.Key(record.MessageID), "", worker.Item{Value: value, Revision: "1", Expires: time.Now().Add(time.Hour)})
			}
			return err
		})
	}
	if err := writes.Wait(); err != nil {
		b.Fatal(err)
	}
	return lastID
}

// processorTime gives a function that reports it for each turn. Other work on the machine changes it little.
func processorTime(b *testing.B) (report func()) {
	used := func() float64 {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // its arguments are valid
		return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e6
	}
	before := used()
	return func() { b.ReportMetric((used()-before)/float64(b.N), "cpu-ms/op") }
}

// BenchmarkLargeSnapshot makes whole pages. held-MB is all that the process has from
// the system afterwards, garbage included; the emulator is emptied first.
func BenchmarkLargeSnapshot(b *testing.B) {
	path := filepath.Join(b.TempDir(), "store.db")
	r := newRig(b, "sqlite:"+path, Options{})
	id := fillLarge(b, r, path)
	defer collectSooner()()
	snapshot := r.snapshots.get(r.read())
	if snapshot == nil || snapshot.Len() != largeSnapshot || snapshot.Page(0, 1)[0].Record == nil {
		b.Fatal("the snapshot is not whole")
	}
	if _, err := sqs.NewFromConfig(r.emu.AWSConfig()).PurgeQueue(b.Context(), &sqs.PurgeQueueInput{QueueUrl: new(emulator.QueueURL(r.jobs.DLQ.Name))}); err != nil {
		b.Fatal(err)
	}
	b.Run("what they have in common", func(b *testing.B) {
		defer processorTime(b)()
		for b.Loop() {
			if _, err := r.ops.Traits(b.Context(), snapshot.Snapshot); err != nil {
				b.Fatal(err)
			}
		}
	})
	<-snapshot.traits().done
	debug.FreeOSMemory()
	for _, page := range [][2]string{
		{"causes", "dead-letters?"}, {"first page", "messages?"}, {"last page", "messages?page=2000"}, {"cause", "messages?cause=http-502"},
		{"error group", "messages?error=" + dlq.ErrorKey(dlq.ByError(snapshot.Page(0, 1)[0].Letter))}, {"message", "messages/" + id + "?"},
		{"text in one", "messages?q=customer99999@"}, {"text in all", "messages?q=leipzig"}, {"quoted text", "messages?q=" + url.QueryEscape(`"city": "Paris"`)},
		{"jq condition", "messages?where=" + url.QueryEscape(".total > 400")},
	} {
		b.Run(page[0], func(b *testing.B) {
			defer processorTime(b)()
			for b.Loop() {
				snapshot.searches.entries = nil // so that each search is made anew
				r.operations.entries = nil
				response := r.send("/queues/jobs/"+page[1]+"&snapshot="+snapshot.ID, nil)
				if search := r.operations.latest(func(*operation) bool { return true }); search != nil {
					<-search.over
				} else if response.Code != http.StatusOK {
					b.Fatal(response.Body)
				}
			}
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.Sys-memory.HeapReleased)/1e6, "held-MB")
		})
	}
}
