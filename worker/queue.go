package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/aws/sqsclient"
	"github.com/sqsward/sqsward/worker/internal/lease"
)

const (
	maxBatch = 10
	// pollMargin is how long past its wait a poll may take before it counts as hung.
	pollMargin        = 5 * time.Second
	attributesTimeout = 10 * time.Second
)

var (
	allAttributes       = []string{"All"}
	oldSystemAttributes = []types.QueueAttributeName{"ApproximateReceiveCount", "ApproximateFirstReceiveTimestamp", "SentTimestamp"}

	errAttributeMissing = errors.New("the server left out the attribute")
	errNoAnswer         = errors.New("SQS's response to the batch request had no result for this message")
)

// queue makes the worker's calls to SQS, each with a deadline.
type queue struct {
	client    *sqs.Client
	url, name string
}

func newQueue(client *sqs.Client, config Config, name string) *queue {
	// A FIFO queue can have a poll and a delete under way for every slot.
	client = sqsclient.Tune(client, 2*config.Concurrency+20)
	return &queue{client: client, url: config.QueueURL, name: name}
}

func (q *queue) read(ctx context.Context) (queueinfo.Info, error) {
	ctx, cancel := context.WithTimeout(ctx, attributesTimeout)
	defer cancel()
	info, err := queueinfo.Read(ctx, q.client, q.url)
	return info, q.renewCredentials(err)
}

func (q *queue) receive(ctx context.Context, p *poll) ([]*delivery, error) {
	ctx, cancel := context.WithTimeout(ctx, p.wait+pollMargin)
	defer cancel()
	out, err := q.client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl:            &q.url,
		MaxNumberOfMessages: int32(p.asked),
		WaitTimeSeconds:     int32(p.wait / time.Second),
		// Stated, so that we know the lease even if the queue's setting has just changed.
		VisibilityTimeout:           int32(p.visibility / time.Second),
		MessageAttributeNames:       allAttributes,
		MessageSystemAttributeNames: systemAttributes,
		AttributeNames:              oldSystemAttributes, // some stand-ins for SQS know only this field
		ReceiveRequestAttemptId:     p.attemptID,
	})
	if err != nil {
		return nil, q.renewCredentials(err)
	}
	if at, ok := awsmiddleware.GetServerTime(out.ResultMetadata); ok {
		p.clockOffset = time.Until(at)
	}
	messages := make([]*delivery, len(out.Messages))
	for i := range out.Messages {
		for _, name := range []string{"ApproximateReceiveCount", "SentTimestamp"} {
			if out.Messages[i].Attributes[name] == "" {
				return nil, fmt.Errorf("%w %s, without which a message cannot be judged; use SQS, or a stand-in that gives it, such as sqsward local", errAttributeMissing, name)
			}
		}
		messages[i] = newDelivery(q.name, &out.Messages[i])
	}
	return messages, nil
}

// send makes a batch's call and fills in the result of each entry.
func (q *queue) send(ctx context.Context, batch *lease.Batch) error {
	ctx, cancel := context.WithTimeout(ctx, batch.Timeout)
	defer cancel()
	call := q.change
	if batch.Delete {
		call = q.delete
	}
	for i := range batch.Entries {
		batch.Entries[i].Err = errNoAnswer
	}
	failed, err := call(ctx, batch)
	if err != nil {
		for i := range batch.Entries {
			batch.Entries[i].Err = err
		}
		return q.renewCredentials(err)
	}
	for _, f := range failed {
		code := aws.ToString(f.Code)
		entry := entryByID(batch, f.Id)
		entry.Err = fmt.Errorf("%s: %s", code, aws.ToString(f.Message))
		entry.Final = slices.Contains([]string{"ReceiptHandleIsInvalid", "InvalidParameterValue", "MessageNotInflight", "AWS.SimpleQueueService.MessageNotInflight"}, code)
	}
	return nil
}

func (q *queue) delete(ctx context.Context, batch *lease.Batch) ([]types.BatchResultErrorEntry, error) {
	entries := make([]types.DeleteMessageBatchRequestEntry, len(batch.Entries))
	for i := range entries {
		entries[i] = types.DeleteMessageBatchRequestEntry{Id: &entryIDs[i], ReceiptHandle: &batch.Entries[i].Handle}
	}
	out, err := q.client.DeleteMessageBatch(ctx, &sqs.DeleteMessageBatchInput{QueueUrl: &q.url, Entries: entries})
	if err != nil {
		return nil, err
	}
	for _, done := range out.Successful {
		entryByID(batch, done.Id).Err = nil
	}
	return out.Failed, nil
}

func (q *queue) change(ctx context.Context, batch *lease.Batch) ([]types.BatchResultErrorEntry, error) {
	entries := make([]types.ChangeMessageVisibilityBatchRequestEntry, len(batch.Entries))
	for i := range entries {
		entry := &batch.Entries[i]
		entries[i] = types.ChangeMessageVisibilityBatchRequestEntry{Id: &entryIDs[i], ReceiptHandle: &entry.Handle, VisibilityTimeout: entry.Seconds}
	}
	out, err := q.client.ChangeMessageVisibilityBatch(ctx, &sqs.ChangeMessageVisibilityBatchInput{QueueUrl: &q.url, Entries: entries})
	if err != nil {
		return nil, err
	}
	for _, done := range out.Successful {
		entryByID(batch, done.Id).Err = nil
	}
	return out.Failed, nil
}

// entryIDs are positions, since message ids can repeat.
var entryIDs = [maxBatch]string{"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"}

func entryByID(batch *lease.Batch, id *string) *lease.Entry {
	i, err := strconv.Atoi(aws.ToString(id))
	if err != nil || i < 0 || i >= len(batch.Entries) {
		return &lease.Entry{} // not ours, so its result goes nowhere
	}
	return &batch.Entries[i]
}

// renewCredentials drops cached credentials that AWS has refused, which the SDK
// would otherwise go on using until the expiry that it was told. It returns err.
func (q *queue) renewCredentials(err error) error {
	if hasCode(err, staleCredentialCodes) {
		if cache, ok := q.client.Options().Credentials.(interface{ Invalidate() }); ok {
			cache.Invalidate()
		}
	}
	return err
}

var staleCredentialCodes = []string{"ExpiredToken", "ExpiredTokenException", "InvalidClientTokenId", "UnrecognizedClientException", "InvalidSecurity"}

func hasCode(err error, codes []string) bool {
	apiErr, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, apiErr.ErrorCode())
}

// mayHeal reports whether an error from SQS is the service's or the network's
// trouble, as opposed to a mistake that a person must fix.
func mayHeal(err error) bool {
	return Class(recognise(err).Class) == ClassTransient || hasCode(err, []string{"OverLimit", "KmsThrottled", "KMS.ThrottlingException"})
}

// isRefusal reports whether the call was turned down, by SQS or for want of
// credentials, rather than lost on the way.
func isRefusal(err error) bool {
	_, answered := errors.AsType[smithy.APIError](err)
	_, sent := errors.AsType[*smithyhttp.ResponseError](err)
	return answered || !sent && !strings.Contains(err.Error(), "checksum") // the SDK's check of a body has no type
}
