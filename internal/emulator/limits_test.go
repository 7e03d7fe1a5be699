package emulator_test

import (
	"testing"
	"time"

	"github.com/sqsward/sqsward/internal/emulator"
)

func TestThirdReceiveSendsAMessageToTheBack(t *testing.T) {
	for maxReceives, want := range map[int]string{4: "a b bad", 3: "a b", 0: "bad a b"} {
		simulate(t, emulator.Options{}, func(t *testing.T, w world) {
			q := w.Queue("q", queueOptions{MaxReceives: maxReceives})
			q.Send("bad", "a", "b")
			for range 3 {
				m := w.receive(q)
				equal(t, "received", *m.Body, "bad")
				wantError(t, w.change(q, m, 0), "", "")
			}
			equal(t, "order", bodies(w.poll(q, 10, 0)), want)
		})
	}
}

func TestFIFOTakes300CallsASecondOfEachAction(t *testing.T) {
	simulate(t, emulator.Options{}, func(t *testing.T, w world) {
		accepted := func(q *queue) (n int) {
			for range 400 {
				if err := w.receiveOnce(q); err != nil {
					wantError(t, err, "ThrottlingException", "Rate exceeded")
					break
				}
				n++
			}
			return n
		}
		q := w.Queue("q.fifo", queueOptions{})
		q.Send("held")
		m := w.receive(q)
		equal(t, "in the first second", accepted(q), 299)
		wantError(t, w.delete(q, m), "", "")
		time.Sleep(100 * time.Millisecond)
		equal(t, "a tenth of a second later", accepted(q), 30)

		fast := map[string]string{"DeduplicationScope": "messageGroup", "FifoThroughputLimit": "perMessageGroupId"}
		equal(t, "in high-throughput mode", accepted(w.Queue("fast.fifo", queueOptions{Attributes: fast})), 400)
		equal(t, "on a standard queue", accepted(w.Queue("standard", queueOptions{})), 400)
	})
}

func TestHeldMessageKeepsAStandardTaskRunning(t *testing.T) {
	simulate(t, emulator.Options{}, func(t *testing.T, w world) {
		q := w.Queue("q", queueOptions{MaxReceives: 1})
		q.DeadLetterN(3)
		w.receive(q.DLQ)
		must(w.startMove(q.DLQ, 10))
		time.Sleep(20 * time.Second)
		equal(t, "status", *w.task(q.DLQ).Status, "RUNNING")
		time.Sleep(20 * time.Second)
		equal(t, "status", *w.task(q.DLQ).Status, "COMPLETED")
		equal(t, "order", q.Bodies(), []string{"1", "2", "0"})
	})
}
