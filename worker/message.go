package worker

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/sqsward/sqsward/internal/renewal"
)

// Handler does the work that a message asks for. Returning nil deletes the
// message. The context ends when the handler's time is up, when the message's
// lease is lost, or when a stopping worker has run out of grace.
type Handler func(ctx context.Context, m *Message) error

// Message is one delivery of an SQS message. A handler may replace its fields,
// but must not change Body or Attributes in place: a later run shares them.
type Message struct {
	ID         string // changes when the message is redriven, but not when it is renewed
	Queue      string // the queue's name
	Body       []byte
	Attributes map[string]Attribute

	ReceiveCount    int // 1 at the first delivery, and again after a renewal
	Renewals        int // how often a worker has sent it again, so that waiting cost it no receive
	MaxReceives     int // from the redrive policy; 0 if there is none, or it cannot be read
	SentAt          time.Time
	FirstReceivedAt time.Time

	GroupID     string
	SenderID    string // the IAM user or role that sent it; empty after a renewal, as nothing could vouch for it
	TraceHeader string // AWSTraceHeader

	// IdempotencyKey is what [Idempotency.Key] made of the message, if set.
	IdempotencyKey string
}

// Attribute is a message attribute.
type Attribute struct {
	Type   string // String, Number or Binary, perhaps with a suffix such as Number.int
	Value  string // of a String or a Number
	Binary []byte
}

// systemAttributes are those that a Message shows.
var systemAttributes = []types.MessageSystemAttributeName{
	types.MessageSystemAttributeNameApproximateReceiveCount,
	types.MessageSystemAttributeNameApproximateFirstReceiveTimestamp,
	types.MessageSystemAttributeNameSentTimestamp,
	types.MessageSystemAttributeNameMessageGroupId,
	types.MessageSystemAttributeNameSenderId,
	types.MessageSystemAttributeNameAWSTraceHeader,
}

func newMessage(queue string, raw *types.Message) Message {
	m := Message{ID: aws.ToString(raw.MessageId), Queue: queue, Body: []byte(aws.ToString(raw.Body)), ReceiveCount: 1}
	for name, value := range raw.Attributes {
		m.setSystemAttribute(name, value)
	}
	if len(raw.MessageAttributes) > 0 {
		m.Attributes = make(map[string]Attribute, len(raw.MessageAttributes))
		for name, a := range raw.MessageAttributes {
			m.Attributes[name] = Attribute{Type: aws.ToString(a.DataType), Value: aws.ToString(a.StringValue), Binary: a.BinaryValue}
		}
	}
	return m
}

// newDelivery reads a message as a poll brings it. If it is a renewal's copy, Message is the original.
func newDelivery(queue string, raw *types.Message) *delivery {
	m := &delivery{Message: newMessage(queue, raw), handle: aws.ToString(raw.ReceiptHandle)}
	// The SDK cuts an answer's strings from shared blocks, and these two are remembered long after the rest.
	m.ID, m.GroupID = strings.Clone(m.ID), strings.Clone(m.GroupID)
	m.in.Data, m.in.ID, m.in.FirstReceived = m, m.ID, m.FirstReceivedAt
	attribute, renewed := m.Attributes[renewal.Attribute]
	if !renewed {
		// Both times are SQS's, so our clock plays no part.
		m.in.Late = m.ReceiveCount == 1 && !m.SentAt.IsZero() && m.FirstReceivedAt.Sub(m.SentAt) > time.Second
		return m
	}
	// The sender is now a worker, whose name must not cover for the first.
	m.SenderID = ""
	if delete(m.Attributes, renewal.Attribute); len(m.Attributes) == 0 {
		m.Attributes = nil
	}
	if past, ok := renewal.Decode(attribute.Value, m.SentAt); ok {
		m.past, m.ID, m.SentAt, m.Renewals = &past, past.FirstID, past.FirstSent, past.Renewals
		m.FirstReceivedAt = cmp.Or(past.FirstReceived, m.FirstReceivedAt)
	}
	return m
}

func (m *Message) setSystemAttribute(name, value string) {
	switch name {
	case "ApproximateReceiveCount":
		receives, _ := strconv.Atoi(value)
		m.ReceiveCount = max(receives, 1)
	case "SentTimestamp":
		m.SentAt = epochMillis(value)
	case "ApproximateFirstReceiveTimestamp":
		m.FirstReceivedAt = epochMillis(value)
	case "MessageGroupId":
		m.GroupID = value
	case "SenderId":
		m.SenderID = value
	case "AWSTraceHeader":
		m.TraceHeader = value
	}
}

func epochMillis(text string) time.Time {
	millis, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

func (m *Message) size() int {
	size := len(m.Body)
	for name, a := range m.Attributes {
		size += len(name) + len(a.Type) + len(a.Value) + len(a.Binary)
	}
	return size
}

// onLastReceive reports whether SQS will dead-letter the message rather than
// deliver it again. A count past the limit proves that the limit is not what
// we think, so it does not qualify.
func (m *Message) onLastReceive() bool { return m.ReceiveCount == m.MaxReceives }
