package worker_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/worker"
)

func TestMessageIsRoutedByItsTypeOrFailsWithACause(t *testing.T) {
	handlers := map[string]worker.Handler{"paid": takes(0), "7": takes(0), "unset": nil}
	handle, partition := worker.RouteByField("detail.type", handlers)
	for body, outcome := range map[string]string{
		`{"detail": {"type": "paid"}}`:            "paid/",
		"\uFEFF" + `{"detail": {"type": "paid"}}`: "paid/",
		`{"detail": {"type": 7}}`:                 "7/",
		`{"detail": {"type": "Paid"}}`:            "/unknown-type",
		`{"detail": {"type": "unset"}}`:           "/unknown-type",
		`{"detail": {"type": "ada@example.com"}}`: "/unknown-type",
		`{"detail": {"type": null}}`:              "/no-type",
		`{"detail": "paid"}`:                      "/no-type",
		`[1]`:                                     "/no-type",
		`paid`:                                    "/invalid-json",
		``:                                        "/invalid-json",
	} {
		m := &worker.Message{Body: []byte(body)}
		err := handle(t.Context(), m)
		want(t, body, partition(m)+"/"+failure.Notes(err).Cause, outcome)
		if err != nil && (worker.ClassOf(t.Context(), err) != worker.ClassPermanent || strings.Contains(err.Error(), "ada@")) {
			t.Errorf("%s: %v", body, err)
		}
	}

	handle, partition = worker.RouteByAttribute("type", handlers)
	m := &worker.Message{Attributes: map[string]worker.Attribute{"type": {Type: "String", Value: "paid"}}}
	want(t, "partition", partition(m), "paid")
	want(t, "error", handle(t.Context(), m), nil)
}

func TestOutageBehindOneTypeStallsNoOther(t *testing.T) {
	withRig(t, queueShape{maxReceives: 3}, func(t *testing.T, r *rig) {
		for range 300 {
			r.Send(`{"type": "mail"}`, `{"type": "bill"}`)
		}
		var config worker.Config
		config.Handler, config.Partition = worker.RouteByField("type", map[string]worker.Handler{
			"bill": takes(100 * time.Millisecond),
			"mail": func(context.Context, *worker.Message) error {
				if r.elapsed() < 5*time.Minute {
					return worker.Unavailable(fmt.Errorf("the mail server is down"))
				}
				return nil
			},
		})
		r.start(config)
		r.await(15*time.Second, "every bill", func() bool { return len(r.eventsOf(worker.EventSucceeded)) == 300 })
		r.awaitEmpty(7 * time.Minute)
		want(t, "dead letters", r.DLQ.Len(), 0)
	})
}
