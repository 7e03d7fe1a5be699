package sqssim

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/emulator/wire"
)

// input is the union of the requests of all operations.
type input struct {
	entry // the single forms of send, delete and change visibility

	QueueURL               string `json:"QueueUrl"`
	QueueName              string
	QueueNamePrefix        string
	QueueOwnerAWSAccountID string `json:"QueueOwnerAWSAccountId"`
	Attributes             map[string]string
	Tags                   map[string]string // "tags" in CreateQueue; decoding ignores case
	TagKeys                []string
	MaxResults             *int
	NextToken              string
	Entries                []entry

	AttributeNames              []string
	MessageSystemAttributeNames []string
	MessageAttributeNames       []string
	MaxNumberOfMessages         *int
	WaitTimeSeconds             *int
	ReceiveRequestAttemptID     string `json:"ReceiveRequestAttemptId"`

	SourceARN                    string `json:"SourceArn"`
	DestinationARN               string `json:"DestinationArn"`
	MaxNumberOfMessagesPerSecond *int
	TaskHandle                   string

	request  *wire.Request
	mischief wire.Mischief
}

// entry is the union of the entries of all batch operations.
type entry struct {
	ID                string `json:"Id"`
	ReceiptHandle     string
	VisibilityTimeout *int

	MessageBody             string
	DelaySeconds            *int
	MessageGroupID          *string `json:"MessageGroupId"`
	MessageDeduplicationID  *string `json:"MessageDeduplicationId"`
	MessageAttributes       map[string]attributeValue
	MessageSystemAttributes map[string]attributeValue
}

// object is a JSON answer.
type object = map[string]any

// An operation answers with bytes that are already JSON, a value to marshal, or nil.
type operation func(*Service, *input) (any, *wire.Error)

var operations = map[string]operation{
	"CreateQueue":                  locked((*Service).createQueue),
	"GetQueueUrl":                  locked((*Service).getQueueURL),
	"ListQueues":                   locked((*Service).listQueues),
	"DeleteQueue":                  onQueue((*queue).deleteQueue),
	"PurgeQueue":                   onQueue((*queue).purge),
	"GetQueueAttributes":           onQueue((*queue).getAttributes),
	"SetQueueAttributes":           onQueue((*queue).setAttributes),
	"TagQueue":                     onQueue((*queue).tag),
	"UntagQueue":                   onQueue((*queue).untag),
	"ListQueueTags":                onQueue((*queue).listTags),
	"ListDeadLetterSourceQueues":   onQueue((*queue).listSources),
	"SendMessage":                  onQueue((*queue).sendMessage),
	"SendMessageBatch":             onQueue((*queue).sendBatch),
	"ReceiveMessage":               (*Service).receiveMessage,
	"DeleteMessage":                onQueue((*queue).deleteMessage),
	"DeleteMessageBatch":           onQueue((*queue).deleteBatch),
	"ChangeMessageVisibility":      onQueue((*queue).changeVisibility),
	"ChangeMessageVisibilityBatch": onQueue((*queue).changeVisibilityBatch),
	"StartMessageMoveTask":         locked((*Service).startMoveTask),
	"ListMessageMoveTasks":         locked((*Service).listMoveTasks),
	"CancelMessageMoveTask":        locked((*Service).cancelMoveTask),
}

func locked(op operation) operation {
	return func(s *Service, in *input) (any, *wire.Error) {
		s.lock()
		defer s.unlock()
		return op(s, in)
	}
}

func onQueue(op func(*queue, *input) (any, *wire.Error)) operation {
	return locked(func(s *Service, in *input) (any, *wire.Error) {
		q, err := s.openURL(in.QueueURL)
		if err != nil {
			return nil, err
		}
		if err := q.throttle(in.request.Operation); err != nil {
			return nil, err
		}
		return op(q, in)
	})
}

// fifoCallsPerSecond is what a FIFO queue takes of each of its limited actions.
const fifoCallsPerSecond = 300

var limitedActions = map[string]bool{"SendMessage": true, "ReceiveMessage": true, "DeleteMessage": true, "ChangeMessageVisibility": true}

// throttle allows a second's calls at once, and then the steady rate.
func (q *queue) throttle(operation string) *wire.Error {
	action := strings.TrimSuffix(operation, "Batch")
	limited := q.fifo && limitedActions[action] && q.attributes["FifoThroughputLimit"] != "perMessageGroupId"
	if limited && !q.quota.Take(action, q.service.now, time.Second/fifoCallsPerSecond, time.Second) {
		return wire.Errorf("ThrottlingException", "Rate exceeded")
	}
	return nil
}

// Decode reads a request in the AWS JSON 1.0 protocol.
func (s *Service) Decode(req *wire.Request) (wire.Action, *wire.Error) {
	op, ok := operations[req.Operation]
	if !ok {
		return wire.Action{}, wire.Unsupported("the SQS operation " + req.Operation)
	}
	in := &input{request: req}
	if err := json.Unmarshal(req.Body, in); err != nil {
		return wire.Action{}, wire.Errorf("SerializationException", "The request is not valid JSON for %s: %v", req.Operation, err)
	}
	run := func(mischief wire.Mischief) ([]byte, *wire.Error) {
		if refusal := in.authorize(); refusal != nil {
			return nil, refusal
		}
		in.mischief = mischief
		out, err := op(s, in)
		if err != nil {
			return nil, err
		}
		return encode(out), nil
	}
	return wire.Action{Queue: in.queueName(), Entries: len(in.Entries), Run: run}, nil
}

func (in *input) queueName() string {
	if in.TaskHandle != "" {
		handle, _ := parseTaskHandle(in.TaskHandle)
		return nameInARN(handle.SourceARN)
	}
	return cmp.Or(nameInURL(in.QueueURL), in.QueueName, nameInARN(in.SourceARN))
}

func encode(v any) []byte {
	switch v := v.(type) {
	case nil:
		return []byte("{}")
	case []byte:
		return v
	}
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // only strings, numbers and collections of them come here
	}
	return data
}

// Success wraps an answer.
func (*Service) Success(body []byte) wire.Response {
	return wire.Response{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/x-amz-json-1.0"}}, Body: body}
}

// Failure writes an error, with the header that gives clients its legacy code.
func (s *Service) Failure(e *wire.Error) wire.Response {
	resp := s.Success(encode(object{"__type": "com.amazonaws.sqs#" + cmp.Or(e.Type, e.Code), "message": e.Message}))
	resp.Status = e.HTTPStatus()
	resp.Header.Set("X-Amzn-Query-Error", e.Code+";"+e.Blame())
	return resp
}

func valueOr[T any](p *T, fallback T) T {
	if p == nil {
		return fallback
	}
	return *p
}
