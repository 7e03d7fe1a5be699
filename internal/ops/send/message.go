// Package send checks new messages as SQS would, and sends them in batches.
package send

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/google/uuid"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/aws/sqsrules"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// maxDelay is SQS's limit.
const maxDelay = 15 * time.Minute

// Message is a body and the line that it came from, or 0 if it is the only one.
type Message struct {
	Line int
	Body string
}

// Options apply to every message.
type Options struct {
	// Attributes are NAME=value, NAME:Number=5 or NAME:Binary=BASE64.
	Attributes []string
	Group      string
	// DedupID is the deduplication id, with "-LINE" added for a line. Empty
	// leaves it to a queue that goes by content, and otherwise makes ids up.
	DedupID string
	Delay   time.Duration // zero means the queue's own
}

// Template turns bodies into messages that one queue accepts.
type Template struct {
	queue      queueinfo.Info
	attributes map[string]types.MessageAttributeValue
	overhead   int // the attributes' bytes
	limit      int
	group      string
	dedupID    string
	delay      time.Duration
}

// dedupPattern leaves room for a line number within SQS's 128 characters.
var dedupPattern = regexp.MustCompile(`^[!-~]{1,116}$`)

// NewTemplate checks opts against the queue, of which the name and URL are enough.
func NewTemplate(queue queueinfo.Info, opts Options) (*Template, error) {
	limit, _ := strconv.Atoi(queue.Attributes["MaximumMessageSize"]) // unknown means the default
	t := &Template{queue: queue, limit: cmp.Or(limit, sqsrules.MaxSize), group: opts.Group, dedupID: opts.DedupID, delay: opts.Delay}
	switch fifo := queue.FIFO(); {
	case fifo && opts.Group == "":
		return nil, problem.Hintf(problem.SetGroup, "%s is a FIFO queue, so its messages need a group", queue.Name)
	case opts.Group != "" && !sqsrules.IsGroupID(opts.Group):
		return nil, problem.Hintf(problem.FixField, "group takes up to 128 ASCII letters, digits or punctuation marks, and no spaces")
	case !fifo && opts.DedupID != "":
		return nil, problem.Hintf(problem.FixField, "dedup-id is for FIFO queues, and %s is a standard one", queue.Name)
	case opts.DedupID != "" && !dedupPattern.MatchString(opts.DedupID):
		return nil, problem.Hintf(problem.FixField, "dedup-id takes up to 116 ASCII letters, digits or punctuation marks, and no spaces")
	case fifo && opts.Delay > 0:
		return nil, problem.Hintf(problem.DropDelay, "a FIFO queue cannot delay single messages")
	case opts.Delay > maxDelay || opts.Delay%time.Second != 0:
		return nil, problem.Hintf(problem.FixField, "delay takes whole seconds, up to 15m")
	case len(opts.Attributes) > sqsrules.MaxAttributes:
		return nil, fmt.Errorf("a message can have %d attributes, not %d", sqsrules.MaxAttributes, len(opts.Attributes))
	}
	if queue.FIFO() && t.dedupID == "" && queue.Attributes["ContentBasedDeduplication"] != "true" {
		t.dedupID = uuid.NewString()
	}
	for _, text := range opts.Attributes {
		if err := t.addAttribute(text); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (t *Template) addAttribute(text string) error {
	label, value, _ := strings.Cut(text, "=")
	name, dataType, _ := strings.Cut(label, ":")
	name = strings.TrimSpace(name)
	if !sqsrules.IsAttributeName(name) {
		return fmt.Errorf("%q is not an attribute name: use up to %d letters, digits, _, - and inner dots, not starting with AWS. or Amazon", name, sqsrules.MaxAttributeName)
	}
	if _, repeated := t.attributes[name]; repeated {
		return fmt.Errorf("attribute %s is given twice", name)
	}
	attribute, err := parseAttribute(cmp.Or(strings.TrimSpace(dataType), "String"), value)
	if err != nil {
		return fmt.Errorf("attribute %s %w", name, err)
	}
	if t.attributes == nil {
		t.attributes = map[string]types.MessageAttributeValue{}
	}
	t.attributes[name] = attribute
	t.overhead += len(name) + len(*attribute.DataType) + len(aws.ToString(attribute.StringValue)) + len(attribute.BinaryValue)
	return nil
}

func parseAttribute(dataType, value string) (attribute types.MessageAttributeValue, err error) {
	if value == "" {
		return attribute, errors.New("needs a value: write NAME=value")
	}
	base, _, _ := strings.Cut(dataType, ".")
	custom := dataType[len(base):]
	switch strings.ToLower(base) {
	case "string":
		return types.MessageAttributeValue{DataType: new("String" + custom), StringValue: &value}, sqsrules.CheckText(value)
	case "number":
		if value = strings.TrimSpace(value); !sqsrules.IsNumber(value) {
			return attribute, errors.New("is not a number")
		}
		return types.MessageAttributeValue{DataType: new("Number" + custom), StringValue: &value}, nil
	case "binary":
		data, err := base64.StdEncoding.DecodeString(value)
		if err != nil {
			return attribute, errors.New("is not base64")
		}
		return types.MessageAttributeValue{DataType: new("Binary" + custom), BinaryValue: data}, nil
	}
	return attribute, fmt.Errorf("has the type %q: use String, Number or Binary", dataType)
}

// Check reports why the queue would refuse body, in words that follow "the body".
func (t *Template) Check(body string) error {
	if body == "" {
		return errors.New("is empty, which SQS does not accept")
	}
	if size := len(body) + t.overhead; size > t.limit {
		return fmt.Errorf("makes a message of %s, and %s takes at most %s", termtext.Plural(size, "byte"), t.queue.Name, termtext.Count(t.limit))
	}
	return sqsrules.CheckText(body)
}

func (t *Template) entry(m Message) types.SendMessageBatchRequestEntry {
	entry := types.SendMessageBatchRequestEntry{MessageBody: &m.Body, MessageAttributes: t.attributes}
	entry.DelaySeconds = int32(t.delay.Seconds())
	if t.group != "" {
		entry.MessageGroupId = &t.group
	}
	if t.dedupID != "" && m.Line > 0 {
		entry.MessageDeduplicationId = new(t.dedupID + "-" + strconv.Itoa(m.Line))
	} else if t.dedupID != "" {
		entry.MessageDeduplicationId = &t.dedupID
	}
	return entry
}
