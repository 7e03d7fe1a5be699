package emulator

import (
	"maps"

	"github.com/sqsward/sqsward/internal/emulator/cloudwatchsim"
	"github.com/sqsward/sqsward/internal/emulator/snssim"
	"github.com/sqsward/sqsward/internal/emulator/sqssim"
	"github.com/sqsward/sqsward/internal/emulator/wire"
)

// The methods in this file go around the API: they take no time, meet no
// fault and are not counted as calls. They name queues by name.

type (
	// Message is a message as seen, or put in place, without an API call.
	Message = sqssim.Message
	// Attribute is a message attribute.
	Attribute = sqssim.Attribute
	// Stats are a queue's exact figures, whatever Options.CountLag is.
	Stats = sqssim.Stats
	// Publication is a message that an SNS topic accepted.
	Publication = snssim.Publication
	// Datum is one entry of a PutMetricData call.
	Datum = cloudwatchsim.Datum
	// MuteRule silences alarms.
	MuteRule = cloudwatchsim.MuteRule
)

// QueueURL is the URL that clients made from AWSConfig get for a queue.
func QueueURL(name string) string { return sqssim.QueueURL(Endpoint, name) }

// QueueARN is the ARN of a queue made in Region.
func QueueARN(name string) string { return wire.ARN("sqs", Region, name) }

// CreateQueue makes a queue in Region, with attributes as the API takes them.
func (e *Emulator) CreateQueue(name string, attributes map[string]string) error {
	return e.sqs.CreateQueue(Region, name, attributes)
}

// Send adds messages to a queue and returns their ids.
func (e *Emulator) Send(queue string, messages ...Message) ([]string, error) {
	return e.sqs.Send(queue, messages)
}

// DeadLetter puts new messages in the DLQ of source, as if SQS had moved them
// there after their last receive, and returns their ids.
func (e *Emulator) DeadLetter(source string, messages ...Message) ([]string, error) {
	return e.sqs.DeadLetter(source, messages)
}

// Messages lists a queue's messages in order of arrival, without receiving them.
func (e *Emulator) Messages(queue string) []Message { return e.sqs.Messages(queue) }

// Stats counts a queue's messages and open long polls in constant time.
func (e *Emulator) Stats(queue string) Stats { return e.sqs.Stats(queue) }

// Calls counts the calls so far by operation, failed ones included.
func (e *Emulator) Calls() map[string]int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return maps.Clone(e.calls)
}

// Published lists what SNS topics have accepted, alarms included, oldest first.
func (e *Emulator) Published() []Publication { return e.sns.Published() }

// ConfirmSubscription confirms the SNS subscriptions of an e-mail address or
// URL, as its owner would. The endpoint is still never contacted.
func (e *Emulator) ConfirmSubscription(endpoint string) { e.sns.Confirm(endpoint) }

// MetricData lists what PutMetricData has accepted, oldest first.
func (e *Emulator) MetricData() []Datum { return e.cloudWatch.Data() }

// SetMuteRules replaces the account's alarm mute rules.
func (e *Emulator) SetMuteRules(rules ...MuteRule) { e.cloudWatch.SetMuteRules(rules) }

// EnterSMSSandbox puts the account in SNS's SMS sandbox, with these numbers verified.
func (e *Emulator) EnterSMSSandbox(verified ...string) { e.sns.EnterSMSSandbox(verified) }
