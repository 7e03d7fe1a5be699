// Package emulatortest sets up an emulator for a test. Its helpers take no
// time, meet no fault, are not counted as calls, and fail the test on error.
package emulatortest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/internal/emulator"
)

// TB is the part of testing.TB that the helpers use.
type TB interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
}

// Env is a running emulator with an in-memory client.
type Env struct {
	*emulator.Emulator
	SQS *sqs.Client

	t    TB
	sent atomic.Int64
}

// Start makes an emulator that closes when the test ends. Under synctest, call
// it inside the bubble.
func Start(t TB, opts emulator.Options) *Env {
	emu := emulator.New(opts)
	t.Cleanup(emu.Close)
	return &Env{Emulator: emu, SQS: sqs.NewFromConfig(emu.AWSConfig()), t: t}
}

// Unsigned returns a configuration whose clients sign nothing, for a test that
// makes very many calls.
func (e *Env) Unsigned() aws.Config {
	config := e.AWSConfig()
	config.Credentials = aws.AnonymousCredentials{}
	return config
}

// Listen also serves the emulator on a loopback port and returns its URL, for
// other processes. It does not work under synctest.
func (e *Env) Listen() string {
	server := httptest.NewServer(e.Emulator)
	e.t.Cleanup(func() {
		e.Close() // first, or the server would wait for long polls
		server.Close()
	})
	return server.URL
}

// QueueOptions describe a queue to make.
type QueueOptions struct {
	// Visibility is the visibility timeout, in whole seconds. Zero means 30 s.
	Visibility time.Duration
	// MaxReceives is the redrive policy's maxReceiveCount. Zero means no policy and no DLQ.
	MaxReceives int
	// Attributes are further attributes of the source queue.
	Attributes map[string]string
}

// Queue is a queue of an Env.
type Queue struct {
	Name, URL, ARN string
	// DLQ is nil if the queue has no redrive policy.
	DLQ *Queue

	env *Env
}

// Queue makes a queue, FIFO if its name ends in ".fifo". The DLQ of "orders"
// is "orders-dlq", and keeps messages for 14 days.
func (e *Env) Queue(name string, opts QueueOptions) *Queue {
	e.t.Helper()
	q := &Queue{Name: name, URL: emulator.QueueURL(name), ARN: emulator.QueueARN(name), env: e}
	attributes := map[string]string{"VisibilityTimeout": strconv.Itoa(int(cmp.Or(opts.Visibility, 30*time.Second).Seconds()))}
	stem, fifo := strings.CutSuffix(name, ".fifo")
	if fifo {
		attributes["FifoQueue"] = "true"
	}
	if opts.MaxReceives > 0 {
		q.DLQ = e.Queue(stem+"-dlq"+name[len(stem):], QueueOptions{Attributes: map[string]string{"MessageRetentionPeriod": "1209600"}})
		attributes["RedrivePolicy"] = fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":%d}`, q.DLQ.ARN, opts.MaxReceives)
	}
	maps.Copy(attributes, opts.Attributes)
	if err := e.CreateQueue(name, attributes); err != nil {
		e.t.Fatalf("create queue %s: %v", name, err)
	}
	return q
}

// Bodies makes a message of each body.
func Bodies(bodies ...string) []emulator.Message {
	messages := make([]emulator.Message, len(bodies))
	for i, body := range bodies {
		messages[i].Body = body
	}
	return messages
}

// Numbered makes n messages with bodies "0", "1" and so on, dealt in turn to
// the given groups, if any.
func Numbered(n int, groups ...string) []emulator.Message {
	messages := make([]emulator.Message, n)
	for i := range messages {
		messages[i].Body = strconv.Itoa(i)
		if len(groups) > 0 {
			messages[i].GroupID = groups[i%len(groups)]
		}
	}
	return messages
}

// Send sends each body and returns the message ids.
func (q *Queue) Send(bodies ...string) []string {
	q.env.t.Helper()
	return q.SendMessages(Bodies(bodies...)...)
}

// SendN sends Numbered(n, groups...).
func (q *Queue) SendN(n int, groups ...string) []string {
	q.env.t.Helper()
	return q.SendMessages(Numbered(n, groups...)...)
}

// SendMessages sends messages and returns their ids. On a FIFO queue it fills
// in a missing group ("default") and deduplication id (a new one).
func (q *Queue) SendMessages(messages ...emulator.Message) []string {
	q.env.t.Helper()
	return q.put(q.env.Send, messages)
}

// DeadLetterN dead-letters Numbered(n, groups...).
func (q *Queue) DeadLetterN(n int, groups ...string) []string {
	q.env.t.Helper()
	return q.DeadLetter(Numbered(n, groups...)...)
}

// DeadLetter puts messages in q's DLQ as if SQS had moved them there from q.
func (q *Queue) DeadLetter(messages ...emulator.Message) []string {
	q.env.t.Helper()
	return q.put(q.env.DeadLetter, messages)
}

func (q *Queue) put(store func(string, ...emulator.Message) ([]string, error), messages []emulator.Message) []string {
	q.env.t.Helper()
	if strings.HasSuffix(q.Name, ".fifo") {
		messages = slices.Clone(messages)
		for i := range messages {
			m := &messages[i]
			m.GroupID = cmp.Or(m.GroupID, "default")
			m.DeduplicationID = cmp.Or(m.DeduplicationID, "seed-"+strconv.FormatInt(q.env.sent.Add(1), 10))
		}
	}
	ids, err := store(q.Name, messages...)
	if err != nil {
		q.env.t.Fatalf("seed queue %s: %v", q.Name, err)
	}
	return ids
}

// Messages lists the queue's messages in order of arrival, without receiving them.
func (q *Queue) Messages() []emulator.Message { return q.env.Messages(q.Name) }

// Bodies lists the bodies of Messages.
func (q *Queue) Bodies() []string {
	var bodies []string
	for _, m := range q.Messages() {
		bodies = append(bodies, m.Body)
	}
	return bodies
}

// Stats counts the queue's messages and open long polls.
func (q *Queue) Stats() emulator.Stats { return q.env.Stats(q.Name) }

// Len is the number of messages in the queue, hidden ones included.
func (q *Queue) Len() int { return q.Stats().Total() }
