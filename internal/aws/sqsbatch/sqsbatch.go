// Package sqsbatch makes SQS's batch calls, and repeats the entries that failed
// through no fault of ours, which the SDK does not do. A call goes on after its
// context is cancelled, because abandoning it would leave its outcome unknown.
package sqsbatch

import (
	"context"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"
)

const (
	// MaxEntries is the size of a full batch.
	MaxEntries = 10
	// MaxBytes is SQS's older limit on a batch, which other servers still have.
	// A larger message is sent alone.
	MaxBytes = 256 << 10
	// CallTimeout leaves time for ten messages of 1 MiB on a slow line.
	CallTimeout = time.Minute

	tries      = 5
	firstPause = 100 * time.Millisecond
)

// EntryError is SQS's refusal of one entry of a batch.
type EntryError types.BatchResultErrorEntry

func (e EntryError) Error() string { return aws.ToString(e.Code) + ": " + aws.ToString(e.Message) }

// Unwrap lets it be told apart as the refusal of a whole call is.
func (e EntryError) Unwrap() error {
	return &smithy.GenericAPIError{Code: aws.ToString(e.Code), Message: aws.ToString(e.Message)}
}

func entryID(position int) *string { return new(strconv.Itoa(position)) }

// attempt makes one call for the entries at those positions.
type attempt func(ctx context.Context, positions []int) ([]types.BatchResultErrorEntry, error)

// call makes a batch call for n entries. It returns why each entry failed, by
// position, and the error of a call that failed outright.
func call(ctx context.Context, n int, try attempt) (map[int]error, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), CallTimeout)
	defer cancel()
	return repeat(ctx, n, tries, try)
}

func repeat(ctx context.Context, n, tries int, try attempt) (map[int]error, error) {
	refused := map[int]error{}
	pending := make([]int, n)
	for i := range pending {
		pending[i] = i
	}
	for done := 0; done < tries && len(pending) > 0; done++ {
		if done > 0 {
			time.Sleep(firstPause << (done - 1))
		}
		failed, err := try(ctx, pending)
		if err != nil {
			for _, i := range pending {
				refused[i] = err
			}
			return refused, err
		}
		var again []int
		for _, i := range pending {
			delete(refused, i)
			if entry := find(failed, i); entry != nil {
				refused[i] = EntryError(*entry)
				if !entry.SenderFault {
					again = append(again, i)
				}
			}
		}
		pending = again
	}
	return refused, nil
}

func find(failed []types.BatchResultErrorEntry, position int) *types.BatchResultErrorEntry {
	for i := range failed {
		if aws.ToString(failed[i].Id) == strconv.Itoa(position) {
			return &failed[i]
		}
	}
	return nil
}

// Delete deletes up to ten messages. It returns why each one failed, by
// position, and the error of a call that failed outright.
func Delete(ctx context.Context, client *sqs.Client, url string, receipts []string) (map[int]error, error) {
	return call(ctx, len(receipts), func(ctx context.Context, positions []int) ([]types.BatchResultErrorEntry, error) {
		in := &sqs.DeleteMessageBatchInput{QueueUrl: &url}
		for _, i := range positions {
			in.Entries = append(in.Entries, types.DeleteMessageBatchRequestEntry{Id: entryID(i), ReceiptHandle: &receipts[i]})
		}
		out, err := client.DeleteMessageBatch(ctx, in)
		if err != nil {
			return nil, err
		}
		return out.Failed, nil
	})
}

// ChangeVisibility hides up to ten messages for d. Its results are like Delete's.
func ChangeVisibility(ctx context.Context, client *sqs.Client, url string, receipts []string, d time.Duration) (map[int]error, error) {
	return call(ctx, len(receipts), func(ctx context.Context, positions []int) ([]types.BatchResultErrorEntry, error) {
		in := &sqs.ChangeMessageVisibilityBatchInput{QueueUrl: &url}
		for _, i := range positions {
			in.Entries = append(in.Entries, types.ChangeMessageVisibilityBatchRequestEntry{
				Id: entryID(i), ReceiptHandle: &receipts[i], VisibilityTimeout: int32(d.Seconds()),
			})
		}
		out, err := client.ChangeMessageVisibilityBatch(ctx, in)
		if err != nil {
			return nil, err
		}
		return out.Failed, nil
	})
}
