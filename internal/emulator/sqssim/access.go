package sqssim

import (
	"cmp"
	"strings"

	"github.com/sqsward/sqsward/internal/emulator/wire"
)

// alsoNeeded is what a call needs on its queue besides its own action.
var alsoNeeded = map[string][]string{
	"StartMessageMoveTask":  {"ReceiveMessage", "DeleteMessage", "GetQueueAttributes"},
	"CancelMessageMoveTask": {"ReceiveMessage", "DeleteMessage", "GetQueueAttributes"},
	"ListMessageMoveTasks":  {"GetQueueAttributes"},
}

func (in *input) authorize() *wire.Error {
	req := in.request
	if req.Allows == nil {
		return nil
	}
	resource := wire.ARN("sqs", req.Region, in.queueName())
	if req.Operation == "ListQueues" {
		resource = wire.ARN("sqs", req.Region, "")
	}
	refusal := req.Authorize("sqs:"+strings.TrimSuffix(req.Operation, "Batch"), resource)
	for _, action := range alsoNeeded[req.Operation] {
		refusal = cmp.Or(refusal, req.Authorize("sqs:"+action, resource))
	}
	if refusal != nil && req.Operation == "GetQueueUrl" {
		return &wire.Error{Code: errNoQueue.Code, Type: errNoQueue.Type, Message: "The specified queue does not exist or you do not have access to it."}
	}
	return refusal
}

// DenyKey closes a key to everybody, or opens it again.
func (s *Service) DenyKey(key string, denied bool) {
	s.lock()
	defer s.unlock()
	s.deniedKeys[key] = denied
}

func (q *queue) key() string { return q.attributes["KmsMasterKeyId"] }

// mayDecrypt checks the queue's key, and the one that a dead letter was sent under.
func (q *queue) mayDecrypt(req *wire.Request, m *message) *wire.Error {
	return cmp.Or(q.service.useKey(req, q.key(), "kms:Decrypt"), q.service.useKey(req, m.key, "kms:Decrypt"))
}

func (q *queue) mayEncrypt(req *wire.Request) *wire.Error {
	return cmp.Or(q.service.useKey(req, q.key(), "kms:GenerateDataKey"), q.service.useKey(req, q.key(), "kms:Decrypt"))
}

func (s *Service) useKey(req *wire.Request, key, action string) *wire.Error {
	if key == "" || strings.Contains(key, "alias/aws/") { // AWS's own key admits the whole account
		return nil
	}
	resource := key
	if !strings.Contains(key, ":key/") { // an alias stands for some key of the account
		resource = wire.ARN("kms", req.Region, "key/"+nameInARN(key))
	}
	if !s.deniedKeys[key] && req.Authorize(action, resource) == nil {
		return nil
	}
	return &wire.Error{Code: "KMS.AccessDeniedException", Type: "KmsAccessDenied", Message: "User is not authorized to perform: " + action + " on resource: " + resource}
}
