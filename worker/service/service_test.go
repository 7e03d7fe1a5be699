package service_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/internal/store/checkpoint"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/service"
	"github.com/sqsward/sqsward/worker/store/memory"
	"github.com/sqsward/sqsward/worker/store/sqlite"
	"github.com/sqsward/sqsward/worker/workflow"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run works until the queues are empty, with a store in dir.
func run(ctx context.Context, t *testing.T, emu *emulatortest.Env, dir, settings string, options service.Options) error {
	settings += fmt.Sprintf("\nuntil_empty: true\npoll_wait: 1s\nstore: {url: 'sqlite:%s'}\n", filepath.Join(dir, "store.db"))
	check(t, os.WriteFile(filepath.Join(dir, "sqsward.yaml"), []byte(settings), 0o600))
	cfg, err := config.Load(config.Sources{Dir: dir, Env: []string{"SQSWARD_RETRY_PATIENCE=0s"}})
	check(t, err)
	options.AWS, options.Logger = new(emu.AWSConfig()), slog.New(slog.NewTextHandler(t.Output(), nil))
	return service.Run(ctx, cfg, options)
}

type statusError int

func (e statusError) Error() string       { return fmt.Sprint("status ", int(e)) }
func (e statusError) HTTPStatusCode() int { return int(e) }

func TestGoHandlerGetsEnvelopesKeysRulesAndRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		emu, dir := emulatortest.Start(t, emulator.Options{}), t.TempDir()
		q := emu.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 3})
		for _, id := range []string{"good", "good", "bad"} {
			q.Send(fmt.Sprintf(`{"Type":"Notification","TopicArn":"arn:aws:sns:us-east-1:000000000000:t","MessageId":"1","Timestamp":"now","Signature":"s","Message":%q}`, `{"id":"`+id+`"}`))
		}
		var calls []string
		check(t, run(t.Context(), t, emu, dir, `
queue: jobs
concurrency: 1
body: {unwrap: [sns]}
idempotency: {key: .id}
classify: {rules: [{status: 503, class: permanent, cause: closed}]}`, service.Options{
			Handler: worker.JSON(func(_ context.Context, _ *worker.Message, job struct{ ID string }) error {
				calls = append(calls, job.ID)
				if job.ID == "bad" {
					return statusError(503)
				}
				return nil
			}),
		}))
		slices.Sort(calls)
		if !slices.Equal(calls, []string{"bad", "good"}) || q.DLQ.Len() != 1 {
			t.Fatalf("calls %q, %d dead letters", calls, q.DLQ.Len())
		}
		store, err := sqlite.Open(t.Context(), filepath.Join(dir, "store.db"))
		check(t, err)
		defer func() { check(t, store.Close()) }()
		key := failure.Key(q.DLQ.Messages()[0].ID)
		items, err := store.Load(t.Context(), key)
		check(t, err)
		if record, err := failure.Decode(items[key].Value); err != nil || record.Last().Cause != "closed" {
			t.Errorf("record %+v, %v", record, err)
		}
	})
}

func TestRuleDecidesWhetherAGoWorkflowIsUndone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		emu, dir := emulatortest.Start(t, emulator.Options{}), t.TempDir()
		emu.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 3}).Send("{}")
		undone, store := 0, memory.New()
		handler, err := workflow.New(workflow.Config[struct{}]{Steps: []workflow.Step[struct{}]{{
			Name: "reserve",
			Do:   func(context.Context, *workflow.Call, *struct{}) error { return nil },
			Undo: func(context.Context, *workflow.Call, struct{}) error { undone++; return nil },
		}, {
			Name: "charge",
			Do:   func(context.Context, *workflow.Call, *struct{}) error { return errors.New("card declined") },
		}}})
		check(t, err)
		check(t, run(t.Context(), t, emu, dir, "queue: jobs\nclassify: {rules: [{pattern: declined, class: permanent, cause: card}]}", service.Options{
			Handler: handler,
			Configure: func(_ string, c *worker.Config) {
				c.Store, c.Idempotency.Key = store, func(*worker.Message) (string, error) { return "key", nil }
			},
		}))
		if _, err := os.Stat(filepath.Join(dir, "store.db")); undone != 1 || err == nil {
			t.Errorf("%d undos; the configured store was opened: %v", undone, err == nil)
		}
		key := checkpoint.Key(emulator.Account+"/jobs", "key")
		items, err := store.Load(t.Context(), key)
		check(t, err)
		if saved, err := checkpoint.Decode(items[key].Value); err != nil || saved.Errors[0].Cause != "card" {
			t.Errorf("the error log is %+v (%v), want the rule's cause", saved.Errors, err)
		}
	})
}

func TestEachQueueGetsItsHandlerAndTheProgramsTracer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		emu := emulatortest.Start(t, emulator.Options{})
		emu.Queue("a", emulatortest.QueueOptions{MaxReceives: 3}).Send("1")
		emu.Queue("b", emulatortest.QueueOptions{MaxReceives: 3}).Send("2")
		var served sync.Map
		as := func(name string) worker.Handler {
			return func(_ context.Context, m *worker.Message) error { served.Store(m.Queue, name); return nil }
		}
		spans := tracetest.NewSpanRecorder()
		check(t, run(t.Context(), t, emu, t.TempDir(), "queues: [a, b]", service.Options{
			Handler: as("usual"), Handlers: map[string]worker.Handler{"b": as("own")},
			TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)),
		}))
		a, _ := served.Load("a")
		b, _ := served.Load("b")
		if a != "usual" || b != "own" || len(spans.Ended()) != 2 {
			t.Errorf("a: %v, b: %v, %d spans", a, b, len(spans.Ended()))
		}
	})
}

func TestProgramsRegistryIsServedWithTheWorkersMetrics(t *testing.T) {
	emu := emulatortest.Start(t, emulator.Options{})
	emu.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 3}).Send("1")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, free.Close())
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), prometheus.NewCounter(prometheus.CounterOpts{Name: "own_total"}))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var page []byte
	check(t, run(ctx, t, emu, t.TempDir(), fmt.Sprintf("queue: jobs\ntelemetry: {listen: '%s'}", free.Addr()), service.Options{
		Registry: registry,
		Handler: func(context.Context, *worker.Message) error {
			defer stop()
			response, err := http.Get("http://" + free.Addr().String() + "/metrics") //nolint:noctx // the server is this test's own
			if err != nil {
				return err
			}
			page, err = io.ReadAll(response.Body)
			return errors.Join(err, response.Body.Close())
		},
	}))
	for _, name := range []string{"own_total 0", `sqsward_attempts_total{outcome="succeeded",queue="jobs"}`, "go_goroutines"} {
		if !strings.Contains(string(page), name) {
			t.Errorf("no %s in:\n%s", name, page)
		}
	}
	left, err := registry.Gather()
	check(t, err)
	for _, family := range left {
		if strings.HasPrefix(family.GetName(), "sqsward_") {
			t.Errorf("%s is still registered, so a second Run would fail", family.GetName())
		}
	}
}

func TestMistakesAreNamedInTheLibrarysWords(t *testing.T) {
	nothing := func(context.Context, *worker.Message) error { return nil }
	for _, c := range []struct {
		settings string
		options  service.Options
		want     string
	}{
		{"", service.Options{Handler: nothing}, "set the key queue"},
		{"queue: bare", service.Options{}, "set Handler in service.Options"},
		{"queue: absent", service.Options{Handler: nothing}, "or make it with sqsward setup"},
		{"queue: bare", service.Options{Handler: nothing}, "or set allow_no_dlq"},
		{"queues: [bare, b]", service.Options{Handlers: map[string]worker.Handler{"bare": nothing}}, "b: no handler is set"},
		{"queue: bare", service.Options{Handler: nothing, Handlers: map[string]worker.Handler{"bear": nothing}}, "the configured queues are bare"},
	} {
		synctest.Test(t, func(t *testing.T) {
			emu := emulatortest.Start(t, emulator.Options{})
			emu.Queue("bare", emulatortest.QueueOptions{})
			if err := run(t.Context(), t, emu, t.TempDir(), c.settings, c.options); err == nil || strings.Count(err.Error(), c.want) != 1 {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestRoutersPartitionSeesInsideTheEnvelope(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		emu := emulatortest.Start(t, emulator.Options{})
		emu.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 3}).Send(
			`{"Type":"Notification","TopicArn":"arn:aws:sns:us-east-1:000000000000:t","MessageId":"1","Timestamp":"now","Signature":"s","Message":"{\"type\":\"mail\"}"}`)
		var key string
		check(t, run(t.Context(), t, emu, t.TempDir(), "queue: jobs\nbody: {unwrap: [sns]}", service.Options{Configure: func(_ string, c *worker.Config) {
			handler, partition := worker.RouteByField("type", map[string]worker.Handler{"mail": func(context.Context, *worker.Message) error { return nil }})
			c.Handler, c.Partition = handler, func(m *worker.Message) string { key = partition(m); return key }
		}}))
		if key != "mail" {
			t.Errorf("the partition is %q", key)
		}
	})
}

func TestAWorkerThatWaitsForItsEndpointSaysThatItIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		emu := emulatortest.Start(t, emulator.Options{})
		emu.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 3}).Send("one")
		topic, err := sns.NewFromConfig(emu.AWSConfig()).CreateTopic(t.Context(), &sns.CreateTopicInput{Name: new("on-call")})
		check(t, err)
		ctx, stop := context.WithTimeout(t.Context(), 7*time.Minute)
		defer stop()
		check(t, run(ctx, t, emu, t.TempDir(), fmt.Sprintf("queue: jobs\nnotify: {sns: {topic_arn: %q}}", *topic.TopicArn), service.Options{
			Handler: func(context.Context, *worker.Message) error { return nil },
			Configure: func(_ string, c *worker.Config) {
				c.Breaker.Reachable = func(context.Context) error { return errors.New("connection refused") }
			},
		}))
		got := emu.Published()
		if len(got) != 1 || got[0].Attributes["kind"].Value != "stuck" || !strings.Contains(got[0].Message, "endpoint: connection refused") {
			t.Errorf("published %+v", got)
		}
	})
}
