//go:build interop

package interop

import (
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
)

var namesGiven atomic.Int64

// uniqueName is a name that no other test uses, fit for a queue, table or bucket.
func uniqueName(prefix string) string { return fmt.Sprintf("%s-%03d", prefix, namesGiven.Add(1)) }

// createQueues makes a standard queue and its dead-letter queue with the SDK.
func (s *server) createQueues(t *testing.T, maxReceives, visibilitySeconds int) (source, dlq queueinfo.Info) {
	t.Helper()
	name := uniqueName("orders")
	dlq = s.createQueue(t, name+"-dlq", nil)
	return s.createQueue(t, name, map[string]string{
		"RedrivePolicy":     queueinfo.RedrivePolicy{DLQ: dlq.Address, MaxReceives: maxReceives}.String(),
		"VisibilityTimeout": strconv.Itoa(visibilitySeconds),
	}), dlq
}

func (s *server) createQueue(t *testing.T, name string, attributes map[string]string) queueinfo.Info {
	t.Helper()
	if _, err := s.sqs().CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: &name, Attributes: attributes}); err != nil {
		t.Fatal(err)
	}
	return s.queue(t, name)
}

// queue reads a queue's attributes as they are now.
func (s *server) queue(t *testing.T, name string) queueinfo.Info {
	t.Helper()
	info, err := queueinfo.Find(t.Context(), s.sqs(), queueinfo.Address{Name: name})
	if err != nil {
		t.Fatal(err)
	}
	return info
}

// send puts bodies on a standard queue, and waits until they can be received:
// local-aws-sqs delays each new message for a moment.
func (s *server) send(t *testing.T, queueURL string, bodies ...string) {
	t.Helper()
	client := s.sqs()
	for batch := range slices.Chunk(bodies, 10) {
		in := &sqs.SendMessageBatchInput{QueueUrl: &queueURL}
		for i, body := range batch {
			in.Entries = append(in.Entries, types.SendMessageBatchRequestEntry{Id: aws.String(strconv.Itoa(i)), MessageBody: &body})
		}
		if out, err := client.SendMessageBatch(t.Context(), in); err != nil || len(out.Failed) > 0 {
			t.Fatalf("send: %v, %+v", err, out)
		}
	}
	read := func() (queueinfo.Info, error) { return queueinfo.Read(t.Context(), client, queueURL) }
	eventually(t, "no message to be delayed", func() bool { return must(t, read).Depth.Delayed == 0 })
}

func TestOtherServersAttributesAreUnderstood(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *server{"moto": moto, "local-aws-sqs": localSQS} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t)
			source, dlq := s.createQueues(t, 4, 7)
			s.send(t, source.URL, "a", "b", "c")

			got := s.queue(t, source.Name)
			if want := (queueinfo.RedrivePolicy{DLQ: dlq.Address, MaxReceives: 4}); got.Redrive == nil || *got.Redrive != want {
				t.Errorf("redrive policy = %v, want %v", got.Redrive, want)
			}
			if got.Depth.Visible != 3 || got.Visibility.Seconds() != 7 {
				t.Errorf("depth %+v and visibility %v, want 3 messages and 7s", got.Depth, got.Visibility)
			}
		})
	}
}
