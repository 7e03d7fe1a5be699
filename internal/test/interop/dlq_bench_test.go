//go:build interop

package interop

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/store/sqlite"
)

// storeOf puts records in a new SQLite store, and returns its URL.
func storeOf(tb testing.TB, records []failure.Record) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "store.db")
	store, err := sqlite.Open(tb.Context(), path)
	if err != nil {
		tb.Fatal(err)
	}
	var swaps errgroup.Group
	swaps.SetLimit(256)
	for _, record := range records {
		swaps.Go(func() error {
			value, _ := record.Encode()
			item := worker.Item{Value: value, Revision: rand.Text(), Expires: time.Now().Add(failure.Retention)}
			_, err := store.Swap(tb.Context(), failure.Key(record.MessageID), "", item)
			return err
		})
	}
	if err := errors.Join(swaps.Wait(), store.Close()); err != nil {
		tb.Fatal(err)
	}
	return "sqlite:" + path
}

// withLongReceipts pads the emulator's receipt handles to over 400 characters,
// like those of AWS. They are most of what a scan keeps in memory.
func withLongReceipts(next http.Handler) http.Handler {
	short := []byte(`"ReceiptHandle":"`)
	long := append(bytes.Clone(short), strings.Repeat("A", 376)...)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body) // a broken request fails in the emulator
		request = bytes.ReplaceAll(request, long, short)
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(request)), int64(len(request))
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		maps.Copy(w.Header(), answer.Header())
		w.Header().Del("Content-Length")
		w.WriteHeader(answer.Code)
		_, _ = w.Write(bytes.ReplaceAll(answer.Body.Bytes(), short, long))
	})
}

// peakMemory follows a process until it ends. The figure in its rusage would
// include the memory of this process, from which it was forked.
func peakMemory(p *process) (kibibytes int) {
	for ; p.running(); time.Sleep(20 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid)) // gone once it has ended
		if _, rest, found := strings.Cut(string(status), "VmHWM:"); found {
			_, _ = fmt.Sscan(rest, &kibibytes)
		}
	}
	return kibibytes
}

// BenchmarkDeadLetters runs sqsward, as a process of its own, on 100,000 dead
// letters of 1 KiB that all have a failure record, 20 ms away. It needs Linux.
func BenchmarkDeadLetters(b *testing.B) {
	const letters = 100_000
	binary, err := buildSqsward()
	if err != nil {
		b.Fatal(err)
	}
	emu := emulatortest.Start(b, emulator.Options{Latency: 20 * time.Millisecond})
	endpoint := httptest.NewServer(withLongReceipts(emu))
	defer endpoint.Close()
	jobs := emu.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 2})
	records := make([]failure.Record, letters)
	for i := range records {
		id := jobs.DeadLetter(emulator.Message{Body: fmt.Sprintf(`{"order":"%01012d"}`, i)})[0]
		records[i] = failure.Record{MessageID: id, Queue: "jobs", SentAt: time.Now(), Attempts: []failure.Attempt{{
			Time: time.Now(), ReceiveCount: 1, Class: "permanent", Cause: fmt.Sprint("http-", 400+i%7), Phase: failure.PhaseFinal,
			Error: "POST /jobs was refused", Detail: strings.Repeat("the answer ", 20), Host: "worker-1", LogRef: rand.Text(),
		}}}
	}
	env := append(loopbackOnly(endpoint.URL), "SQSWARD_QUEUE=jobs", "SQSWARD_STORE_URL="+storeOf(b, records))

	for _, args := range [][]string{{"summary"}, {"export", "--file", "dead.jsonl", "--overwrite"}} {
		b.Run(args[0], func(b *testing.B) {
			peak, cpu := 0, time.Duration(0)
			for b.Loop() {
				cmd := exec.Command(binary, slices.Concat([]string{"dlq"}, args, []string{"--json"})...)
				cmd.Dir, cmd.Env = b.TempDir(), env
				p, err := startProcess(cmd)
				if err != nil {
					b.Fatal(err)
				}
				peak = max(peak, peakMemory(p))
				cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
				var out struct {
					Exported int
					Queues   []struct {
						WithRecord int `json:"with_record"`
					}
				}
				_ = json.Unmarshal([]byte(p.Stdout.String()), &out) // bad output has no counts
				if all := out.Exported == letters || (len(out.Queues) == 1 && out.Queues[0].WithRecord == letters); !all || jobs.DLQ.Stats().Visible != letters {
					b.Fatalf("the queue is left with %+v after:\n%s", jobs.DLQ.Stats(), p.output())
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/op")
			b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
			b.ReportMetric(float64(peak)*1024/1e6, "peak-MB")
		})
	}
}
