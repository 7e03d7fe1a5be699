// Package snssim is the emulator's SNS. It delivers to SQS queues and contacts
// no other kind of endpoint.
package snssim

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sqsward/sqsward/internal/emulator/sqssim"
	"github.com/sqsward/sqsward/internal/emulator/wire"
)

// Service holds the topics.
type Service struct {
	clock wire.Clock
	sqs   *sqssim.Service

	mu        sync.Mutex
	rand      *rand.Rand
	topics    map[string]*topic // by ARN
	published []Publication
	inSandbox bool
	verified  []string
}

// New returns a service with no topics that delivers to the queues of sqs.
func New(clock wire.Clock, sqs *sqssim.Service, seed uint64) *Service {
	return &Service{clock: clock, sqs: sqs, rand: wire.NewRand(seed, 2), topics: map[string]*topic{}}
}

// API is the service as clients see it.
func (s *Service) API() wire.QueryService {
	return wire.QueryService{
		"CreateTopic":              s.locked(s.createTopic),
		"DeleteTopic":              s.locked(s.deleteTopic),
		"ListTopics":               s.locked(s.listTopics),
		"Unsubscribe":              s.locked(s.unsubscribe),
		"GetTopicAttributes":       s.onTopic((*topic).getAttributes),
		"SetTopicAttributes":       s.onTopic((*topic).setAttribute),
		"TagResource":              s.onTopic((*topic).tag),
		"UntagResource":            s.onTopic((*topic).untag),
		"ListTagsForResource":      s.onTopic((*topic).listTags),
		"ListSubscriptionsByTopic": s.onTopic((*topic).listSubscriptions),
		"Subscribe":                s.onTopic(s.subscribe),
		"Publish":                  s.onTopic(s.publish),

		"GetSMSSandboxAccountStatus": s.locked(s.sandboxStatus),
		"ListSMSSandboxPhoneNumbers": s.locked(s.sandboxNumbers),
	}
}

func (s *Service) locked(op wire.QueryOperation) wire.QueryOperation {
	return func(req *wire.Request, form url.Values) ([]wire.XML, *wire.Error) {
		if refusal := authorize(req, form); refusal != nil {
			return nil, refusal
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		return op(req, form)
	}
}

func authorize(req *wire.Request, form url.Values) *wire.Error {
	resource := cmp.Or(form.Get("TopicArn"), form.Get("ResourceArn"), form.Get("TargetArn"), "*")
	if form.Has("Name") {
		resource = wire.ARN("sns", req.Region, form.Get("Name"))
	}
	refusal := req.Authorize("sns:"+req.Operation, resource)
	if refusal == nil && form.Has("Tags.member.1.Key") {
		return req.Authorize("sns:TagResource", resource)
	}
	return refusal
}

func (s *Service) onTopic(op func(*topic, url.Values) ([]wire.XML, *wire.Error)) wire.QueryOperation {
	return s.locked(func(_ *wire.Request, form url.Values) ([]wire.XML, *wire.Error) {
		arn := form.Get("TopicArn") + form.Get("ResourceArn") + form.Get("TargetArn")
		switch t := s.topics[arn]; {
		case t != nil:
			return op(t, form)
		case strings.Count(arn, ":") != 5:
			return nil, invalid("TopicArn Reason: An ARN must have at least 6 elements")
		case form.Has("ResourceArn"):
			return nil, &wire.Error{Status: http.StatusNotFound, Code: "ResourceNotFound", Message: "Resource does not exist"}
		default:
			return nil, &wire.Error{Status: http.StatusNotFound, Code: "NotFound", Message: "Topic does not exist"}
		}
	})
}

func invalid(format string, args ...any) *wire.Error {
	return wire.Errorf("InvalidParameter", "Invalid parameter: %s", fmt.Sprintf(format, args...))
}

// pairs reads a form's map, such as Tags.member.1.Key and Tags.member.1.Value.
func pairs(form url.Values, prefix, key, value string) map[string]string {
	out := map[string]string{}
	for i := 1; ; i++ {
		item := prefix + "." + strconv.Itoa(i) + "."
		if !form.Has(item + key) {
			return out
		}
		out[form.Get(item+key)] = form.Get(item + value)
	}
}

func writePairs(values map[string]string, item, key, value string) []wire.XML {
	var out []wire.XML
	for _, name := range slices.Sorted(maps.Keys(values)) {
		out = append(out, wire.Element(item, wire.Text(key, name), wire.Text(value, values[name])))
	}
	return out
}
