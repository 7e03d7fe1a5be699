package main

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/store/memory"
	"github.com/sqsward/sqsward/worker/workertest"
)

func TestOnlyBadTasksAreDeadLetteredAndOnlyRepliesArePaidFor(t *testing.T) {
	tasks, err := os.ReadFile("tasks.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		a := newAgent(0.5, prometheus.NewRegistry())
		routes, err := a.routes()
		if err != nil {
			t.Fatal(err)
		}
		config := worker.Config{Store: memory.New(), Idempotency: worker.Idempotency{Key: func(m *worker.Message) (string, error) { return string(m.Body), nil }}}
		routes("", &config)
		queue := workertest.Queue{MaxReceives: 1, KeepDelays: true} // so that one spent attempt would show
		for line := range bytes.Lines(tasks) {
			queue.Messages = append(queue.Messages, worker.Message{Body: line})
		}
		outcomes, err := workertest.Run(t.Context(), config, queue)
		if err != nil {
			t.Fatal(err)
		}

		ends := map[string]int{}
		for _, o := range outcomes {
			ends[fmt.Sprint(o.End, " ", o.Cause)]++
		}
		if got, want := fmt.Sprint(ends), "map[duplicate :1 failed content-policy:1 failed unknown-type:1 succeeded :3]"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		var charged []any
		for _, id := range a.credits.Range {
			charged = append(charged, id)
		}
		if !slices.Equal(charged, []any{"3"}) {
			t.Errorf("charged for %v", charged)
		}
	})
}
