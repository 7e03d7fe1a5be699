package worker

import (
	"context"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// Handler does the work that a message asks for. Returning nil deletes the
// message. The context ends when the handler's time is up, when the message's
// lease is lost, or when a stopping worker has run out of grace.
type Handler func(ctx context.Context, m *Message) error

// Message is one delivery of an SQS message. A handler may replace its fields,
// but must not change Body or Attributes in place: a later run shares them.
type Message struct {
	ID         string // changes when the message is redriven
	Queue      string // the queue's name
	Body       []byte
	Attributes map[string]Attribute

	ReceiveCount    int // 1 at the first delivery
	MaxReceives     int // from the redrive policy; 0 if there is none, or it cannot be read
	SentAt          time.Time
	FirstReceivedAt time.Time

	GroupID     string
	SenderID    string // the IAM user or role that sent it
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
