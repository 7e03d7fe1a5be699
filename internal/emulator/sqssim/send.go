package sqssim

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/emulator/wire"
)

// acceptance is what a sender is told, and what a duplicate is told again.
type acceptance struct {
	id       string
	sequence uint64
}

type sendResult struct {
	ID                           string `json:"Id,omitempty"`
	MessageID                    string `json:"MessageId"`
	MD5OfMessageBody             string
	MD5OfMessageAttributes       string `json:",omitempty"`
	MD5OfMessageSystemAttributes string `json:",omitempty"`
	SequenceNumber               string `json:",omitempty"`
}

func sequenceNumber(sequence uint64) string { return fmt.Sprintf("188%017d", sequence) }

func (q *queue) sendMessage(in *input) (any, *wire.Error) {
	if in.size() > q.maxBytes {
		return nil, invalid("One or more parameters are invalid. Reason: Message must be shorter than %d bytes.", q.maxBytes)
	}
	if refusal := q.mayEncrypt(in.request); refusal != nil {
		return nil, refusal
	}
	return q.send(&in.entry, in.request.AccessKeyID)
}

func (q *queue) sendBatch(in *input) (any, *wire.Error) {
	if err := cmp.Or(checkBatch(in), q.mayEncrypt(in.request)); err != nil {
		return nil, err
	}
	total := 0
	for i := range in.Entries {
		total += in.Entries[i].size()
		if err := q.checkFIFOFields(&in.Entries[i]); err != nil {
			return nil, invalid("%s", err.Message)
		}
	}
	if total > maxMessageBytes {
		return nil, legacyError("BatchRequestTooLong", "Batch requests cannot be longer than %d bytes. You have sent %d bytes.", maxMessageBytes, total)
	}
	return runBatch(in, func(e *entry) (sendResult, *wire.Error) {
		if e.size() > q.maxBytes {
			return sendResult{}, invalid("One or more parameters cannot be validated. Reason: Message must be shorter than %d bytes.", q.maxBytes)
		}
		if e.MessageBody == "" {
			return sendResult{}, wire.Errorf("EmptyValue", "Message cannot be empty.")
		}
		return q.send(e, in.request.AccessKeyID)
	}), nil
}

func (q *queue) send(e *entry, sender string) (sendResult, *wire.Error) {
	c, err := newContent(e.MessageBody, e.MessageAttributes)
	if err != nil {
		return sendResult{}, err
	}
	env, err := q.newEnvelope(e, sender)
	if err != nil {
		return sendResult{}, err
	}
	delay := q.delay
	if e.DelaySeconds != nil && !q.fifo {
		delay = seconds(*e.DelaySeconds)
	}
	accepted := q.accept(c, env, delay)
	q.metrics.current.sent++
	result := sendResult{
		ID:               e.ID,
		MessageID:        accepted.id,
		MD5OfMessageBody: c.bodyMD5,
		// The sender checks these against what it sent, before numbers were normalised.
		MD5OfMessageAttributes:       digestAttributes(sortAttributes(e.MessageAttributes)),
		MD5OfMessageSystemAttributes: digestAttributes(sortAttributes(e.MessageSystemAttributes)),
	}
	if q.fifo {
		result.SequenceNumber = sequenceNumber(accepted.sequence)
	}
	return result, nil
}

// accept stores a message unless a FIFO queue has lately seen its deduplication id.
func (q *queue) accept(c *content, e envelope, delay time.Duration) acceptance {
	if !q.fifo {
		return acceptance{e.id, q.add(c, e, delay).sequence}
	}
	// An id accepted under the scope "queue" stays queue-wide if the scope changes.
	key := e.deduplicationID
	accepted, duplicate := q.duplicates.get(q.service.now, key)
	if !duplicate && q.attributes["DeduplicationScope"] == "messageGroup" {
		key += " " + e.groupID
		accepted, duplicate = q.duplicates.get(q.service.now, key)
	}
	if !duplicate {
		accepted = acceptance{e.id, q.add(c, e, delay).sequence}
		q.duplicates.put(q.service.now, key, accepted)
	}
	return accepted
}

func (q *queue) checkFIFOFields(e *entry) *wire.Error {
	switch {
	case !q.fifo:
		return nil
	case e.MessageGroupID == nil:
		return missingParameter("MessageGroupId")
	case e.MessageDeduplicationID == nil && q.attributes["ContentBasedDeduplication"] != "true":
		return invalid("The queue should either have ContentBasedDeduplication enabled or MessageDeduplicationId provided explicitly")
	}
	return nil
}

func checkToken(parameter string, token *string) *wire.Error {
	if token == nil {
		return nil
	}
	if *token == "" || len(*token) > 128 || strings.ContainsFunc(*token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return invalidValue(parameter, *token, parameter+" can only include alphanumeric and punctuation characters. 1 to 128 in length.")
	}
	return nil
}

func (q *queue) checkEnvelope(e *entry) *wire.Error {
	const wrongType = "The request include parameter that is not valid for this queue type."
	if err := checkToken("MessageGroupId", e.MessageGroupID); err != nil {
		return err
	}
	if err := checkToken("MessageDeduplicationId", e.MessageDeduplicationID); err != nil {
		return err
	}
	for name := range e.MessageSystemAttributes {
		if name != "AWSTraceHeader" {
			return invalid("Message system attribute name '%s' is invalid.", name)
		}
	}
	switch delay := valueOr(e.DelaySeconds, 0); {
	case delay < 0 || delay > maxDelay:
		return invalidValue("DelaySeconds", delay, "DelaySeconds must be >= 0 and <= 900.")
	case q.fifo && delay != 0:
		return invalidValue("DelaySeconds", delay, wrongType)
	case !q.fifo && e.MessageDeduplicationID != nil:
		return invalidValue("MessageDeduplicationId", *e.MessageDeduplicationID, wrongType)
	}
	return q.checkFIFOFields(e)
}

func (q *queue) newEnvelope(e *entry, sender string) (envelope, *wire.Error) {
	if err := q.checkEnvelope(e); err != nil {
		return envelope{}, err
	}
	env := envelope{
		key:             q.key(),
		id:              wire.NewID(q.service.rand),
		sender:          strings.Clone(sender), // or each message would pin a request header
		groupID:         valueOr(e.MessageGroupID, ""),
		deduplicationID: valueOr(e.MessageDeduplicationID, ""),
		traceHeader:     e.MessageSystemAttributes["AWSTraceHeader"].StringValue,
		sentAt:          q.service.now,
	}
	if q.fifo && env.deduplicationID == "" {
		sum := sha256.Sum256([]byte(e.MessageBody))
		env.deduplicationID = hex.EncodeToString(sum[:])
	}
	return env, nil
}
