package sqsbatch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"

	"github.com/sqsward/sqsward/internal/aws/sqsclient"
)

var errUnconfirmed = EntryError{Code: new("NoAnswer"), Message: new("the response did not say whether this message was accepted")}

// Sent is what became of one message: it has an id, or else an error.
type Sent struct {
	MessageID string
	Err       error
	// AnswerLost means that some try may have been accepted without our hearing of it.
	AnswerLost bool
}

// Send sends up to ten messages, and sets their entry ids itself. The results
// are in the order of entries, and are valid even if a call failed outright.
func Send(ctx context.Context, client *sqs.Client, url string, entries []types.SendMessageBatchRequestEntry) ([]Sent, error) {
	s := sending{client, url, entries, make([]Sent, len(entries))}
	try := s.together
	// Some servers, moto among them, silently drop the trace header of a batch entry.
	if slices.ContainsFunc(entries, func(e types.SendMessageBatchRequestEntry) bool { return e.MessageSystemAttributes != nil }) {
		try = s.oneByOne
	}
	return s.explain(call(ctx, len(entries), try))
}

// SendOnce is Send in one call that ends with ctx, for a caller that has its own way to try again.
func SendOnce(ctx context.Context, client *sqs.Client, url string, entries []types.SendMessageBatchRequestEntry) ([]Sent, error) {
	s := sending{client, url, entries, make([]Sent, len(entries))}
	return s.explain(repeat(ctx, len(entries), 1, s.together))
}

func (s sending) explain(refused map[int]error, err error) ([]Sent, error) {
	for i := range s.results {
		if s.results[i].MessageID == "" {
			s.results[i].Err = cmp.Or(refused[i], error(errUnconfirmed))
		}
	}
	return s.results, err
}

type sending struct {
	client  *sqs.Client
	url     string
	entries []types.SendMessageBatchRequestEntry
	results []Sent
}

func (s sending) together(ctx context.Context, positions []int) ([]types.BatchResultErrorEntry, error) {
	in := &sqs.SendMessageBatchInput{QueueUrl: &s.url}
	for _, i := range positions {
		s.entries[i].Id = entryID(i)
		in.Entries = append(in.Entries, s.entries[i])
	}
	out, err := s.client.SendMessageBatch(ctx, in, s.noteLostAnswer(positions...))
	if err != nil {
		return nil, err
	}
	for _, accepted := range out.Successful {
		if i := slices.IndexFunc(in.Entries, func(e types.SendMessageBatchRequestEntry) bool { return *e.Id == aws.ToString(accepted.Id) }); i >= 0 {
			s.results[positions[i]].MessageID = aws.ToString(accepted.MessageId)
		}
	}
	if strings.HasSuffix(s.url, ".fifo") {
		s.keepOrder(positions, out.Failed)
	}
	return out.Failed, nil
}

// keepOrder makes a failure final where another try would reorder its group:
// a later message of the group is in, or an earlier one has failed for good.
func (s sending) keepOrder(positions []int, failed []types.BatchResultErrorEntry) {
	stopped := map[string]bool{}
	for n, i := range positions {
		entry := find(failed, i)
		if entry == nil {
			continue
		}
		group := aws.ToString(s.entries[i].MessageGroupId)
		overtaken := slices.ContainsFunc(positions[n:], func(later int) bool {
			return s.results[later].MessageID != "" && aws.ToString(s.entries[later].MessageGroupId) == group
		})
		entry.SenderFault = entry.SenderFault || overtaken || stopped[group]
		stopped[group] = entry.SenderFault
	}
}

func (s sending) oneByOne(ctx context.Context, positions []int) (failed []types.BatchResultErrorEntry, _ error) {
	for _, i := range positions {
		e := s.entries[i]
		out, err := s.client.SendMessage(ctx, &sqs.SendMessageInput{
			QueueUrl: &s.url, MessageBody: e.MessageBody, MessageAttributes: e.MessageAttributes, MessageSystemAttributes: e.MessageSystemAttributes,
			MessageGroupId: e.MessageGroupId, MessageDeduplicationId: e.MessageDeduplicationId, DelaySeconds: e.DelaySeconds,
		}, s.noteLostAnswer(i))
		switch refusal, answered := errors.AsType[smithy.APIError](err); {
		case err == nil:
			s.results[i].MessageID = aws.ToString(out.MessageId)
		case answered && aboutOneMessage(refusal.ErrorCode()):
			failed = append(failed, types.BatchResultErrorEntry{Id: entryID(i), Code: new(refusal.ErrorCode()), Message: new(refusal.ErrorMessage()), SenderFault: true})
		default:
			return nil, err
		}
	}
	return failed, nil
}

func aboutOneMessage(code string) bool {
	return strings.HasPrefix(code, "InvalidParameterValue") || code == "InvalidMessageContents"
}

func (s sending) noteLostAnswer(positions ...int) func(*sqs.Options) {
	return sqsclient.OnLostAnswer(func() {
		for _, i := range positions {
			s.results[i].AnswerLost = true
		}
	})
}
