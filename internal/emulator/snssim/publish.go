package snssim

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sqsward/sqsward/internal/emulator/sqssim"
	"github.com/sqsward/sqsward/internal/emulator/wire"
)

const (
	maxMessageBytes  = 256 << 10
	maxSubjectLength = 99
	publicationsKept = 100_000
)

// Publication is a message that a topic accepted.
type Publication struct {
	TopicARN   string
	Subject    string
	Message    string
	Attributes map[string]sqssim.Attribute
	Time       time.Time
}

func (s *Service) publish(t *topic, form url.Values) ([]wire.XML, *wire.Error) {
	p := Publication{TopicARN: t.arn, Subject: form.Get("Subject"), Message: form.Get("Message"), Attributes: map[string]sqssim.Attribute{}}
	const prefix = "MessageAttributes.entry"
	texts, binaries := pairs(form, prefix, "Name", "Value.StringValue"), pairs(form, prefix, "Name", "Value.BinaryValue")
	size := len(p.Message)
	for name, kind := range pairs(form, prefix, "Name", "Value.DataType") {
		binary, err := base64.StdEncoding.DecodeString(binaries[name])
		value := texts[name] + string(binary)
		if err != nil || value == "" {
			return nil, wire.Errorf("ParameterValueInvalid", "The message attribute '%s' must contain non-empty message attribute value for message attribute type '%s'.", name, kind)
		}
		p.Attributes[name] = sqssim.Attribute{Type: kind, Value: value}
		size += len(name) + len(kind) + len(value)
	}
	switch {
	case form.Has("MessageStructure"):
		return nil, wire.Unsupported("MessageStructure")
	case p.Message == "":
		return nil, invalid("Empty message")
	case size > maxMessageBytes:
		return nil, invalid("Message too long")
	case !utf8.ValidString(p.Message):
		return nil, invalid("Message must be UTF-8")
	case form.Has("Subject") && !validSubject(p.Subject):
		return nil, invalid("Subject")
	}
	return []wire.XML{wire.Text("MessageId", s.deliver(t, p))}, nil
}

func validSubject(subject string) bool {
	return subject != "" && utf8.ValidString(subject) && utf8.RuneCountInString(subject) <= maxSubjectLength &&
		!strings.ContainsFunc(subject, unicode.IsControl)
}

func (s *Service) deliver(t *topic, p Publication) (id string) {
	id, p.Time = wire.NewID(s.rand), s.clock.Now()
	s.published = append(s.published[max(0, len(s.published)-publicationsKept+1):], p)
	for _, sub := range t.subscriptions {
		if sub.protocol != "sqs" {
			continue
		}
		m := sqssim.Message{Body: p.Message, Attributes: p.Attributes}
		if !sub.raw {
			m = sqssim.Message{Body: p.envelope(id, sub.arn)}
		}
		// A publisher never learns that a queue refused its copy.
		_, _ = s.sqs.Send(sub.endpoint[strings.LastIndexByte(sub.endpoint, ':')+1:], []sqssim.Message{m})
	}
	return id
}

func (p Publication) envelope(id, subscriptionARN string) string {
	fields := map[string]any{
		"Type":             "Notification",
		"MessageId":        id,
		"TopicArn":         p.TopicARN,
		"Message":          p.Message,
		"Timestamp":        p.Time.Format("2006-01-02T15:04:05.000Z"),
		"SignatureVersion": "1",
		"Signature":        base64.StdEncoding.EncodeToString([]byte("unsigned")),
		"SigningCertURL":   "https://sns.invalid/certificate.pem",
		"UnsubscribeURL":   "https://sns.invalid/?Action=Unsubscribe&SubscriptionArn=" + subscriptionARN,
	}
	if p.Subject != "" {
		fields["Subject"] = p.Subject
	}
	attributes := map[string]sqssim.Attribute{}
	for name, a := range p.Attributes {
		if strings.HasPrefix(a.Type, "Binary") {
			a.Value = base64.StdEncoding.EncodeToString([]byte(a.Value))
		}
		attributes[name] = a
		fields["MessageAttributes"] = attributes
	}
	data, _ := json.Marshal(fields) // strings always marshal
	return string(data)
}

// PublishAlarm publishes as CloudWatch, which not every topic lets in.
func (s *Service) PublishAlarm(topicARN, subject, message string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch t := s.topics[topicARN]; {
	case t == nil:
		return errors.New("the topic does not exist")
	case strings.HasSuffix(t.attributes["KmsMasterKeyId"], "alias/aws/sns"):
		return errors.New("CloudWatch Alarms does not have authorization to access the SNS topic encryption key")
	case !admitsCloudWatch(t.attributes["Policy"]):
		return errors.New("CloudWatch Alarms is not authorized to perform: SNS:Publish on resource: " + topicARN)
	default:
		s.deliver(t, Publication{TopicARN: topicARN, Subject: subject, Message: message})
		return nil
	}
}

// admitsCloudWatch looks for a statement that allows it to publish. It reads
// neither conditions nor denials.
func admitsCloudWatch(policy string) bool {
	type statement struct {
		Effect            string
		Principal, Action json.RawMessage
	}
	var document struct{ Statement wire.List[statement] }
	_ = json.Unmarshal([]byte(policy), &document) // what cannot be read allows nothing
	mentions := func(field json.RawMessage, words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(string(field)), `"`+word+`"`) })
	}
	return slices.ContainsFunc(document.Statement, func(s statement) bool {
		return s.Effect == "Allow" && mentions(s.Principal, "*", "cloudwatch.amazonaws.com") && mentions(s.Action, "*", "sns:*", "sns:publish")
	})
}

// Published lists what the topics have accepted, oldest first.
func (s *Service) Published() []Publication {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.published)
}
