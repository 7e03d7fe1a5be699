// Package dynamodb is a [worker.Store] that a fleet can share.
//
// The table needs the string partition key "pk", no sort key, and time to live
// on the attribute "expires"; sqsward setup makes one. The caller needs
// dynamodb:GetItem, dynamodb:BatchGetItem and dynamodb:PutItem on it.
package dynamodb

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	smithytime "github.com/aws/smithy-go/time"

	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/store/internal/limits"
)

const (
	maxBatchKeys = 100
	// maxBatchRounds bounds the repeats of a throttled read, to about 6 s in all.
	maxBatchRounds = 9
	firstPause     = 25 * time.Millisecond
	// callTimeout stands in for the timeout that the SDK does not have.
	callTimeout = 30 * time.Second
)

// Store keeps items in a DynamoDB table.
type Store struct {
	client *dynamodb.Client
	table  string
}

// New returns a store on a table, given by name or ARN. It makes no call.
func New(client *dynamodb.Client, table string) *Store {
	return &Store{client: client, table: table}
}

// Load implements [worker.Store]. Its reads are strongly consistent.
func (s *Store) Load(ctx context.Context, keys ...string) (map[string]worker.Item, error) {
	keyOf := make(map[string]string, len(keys)) // also drops repeats, which BatchGetItem refuses
	for _, key := range keys {
		keyOf[partitionKey(key)] = key
	}
	found := make(map[string]worker.Item, len(keys))
	for batch := range slices.Chunk(slices.Collect(maps.Keys(keyOf)), maxBatchKeys) {
		rows, err := s.read(ctx, batch)
		if err != nil {
			return nil, s.wrap(err)
		}
		for _, r := range rows {
			item, err := r.item()
			if err != nil {
				return nil, s.wrap(err)
			}
			if item.Expires.After(time.Now()) { // time to live takes days to delete
				found[keyOf[r.text(keyAttribute)]] = item
			}
		}
	}
	return found, nil
}

func (s *Store) read(ctx context.Context, partitionKeys []string) ([]row, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	keys := make([]map[string]types.AttributeValue, len(partitionKeys))
	for i, pk := range partitionKeys {
		keys[i] = row{keyAttribute: text(pk)}
	}
	if len(keys) > 1 {
		return s.readBatch(ctx, keys)
	}
	out, err := s.client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &s.table, Key: keys[0], ConsistentRead: aws.Bool(true)})
	if err != nil || len(out.Item) == 0 {
		return nil, err
	}
	return []row{out.Item}, nil
}

func (s *Store) readBatch(ctx context.Context, keys []map[string]types.AttributeValue) ([]row, error) {
	var rows []row
	for round := 1; ; round++ {
		out, err := s.client.BatchGetItem(ctx, &dynamodb.BatchGetItemInput{
			RequestItems: map[string]types.KeysAndAttributes{s.table: {Keys: keys, ConsistentRead: aws.Bool(true)}},
		})
		if err != nil {
			return nil, err
		}
		// The answer may call the table by its name where we gave its ARN.
		for _, items := range out.Responses {
			for _, item := range items {
				rows = append(rows, item)
			}
		}
		keys = nil
		for _, left := range out.UnprocessedKeys {
			keys = append(keys, left.Keys...)
		}
		if len(keys) == 0 {
			return rows, nil
		}
		if round == maxBatchRounds {
			return nil, fmt.Errorf("%d keys are still unread after %d tries; raise the table's read capacity", len(keys), round)
		}
		pause := firstPause << (round - 1)
		if err := smithytime.SleepWithContext(ctx, pause/2+rand.N(pause/2)); err != nil {
			return nil, err
		}
	}
}

// Swap implements [worker.Store].
func (s *Store) Swap(ctx context.Context, key, old string, next worker.Item) (bool, error) {
	if err := limits.Check(key, next); err != nil {
		return false, s.wrap(err)
	}
	now := time.Now()
	// Matching our own revision lets the SDK repeat a write whose answer was lost.
	condition := "#revision = :next OR attribute_not_exists(#revision) OR #until <= :now"
	values := row{":next": text(next.Revision), ":now": number(now.UnixMilli())}
	if old != "" {
		condition = "#revision = :next OR (#revision = :old AND #until > :now)"
		values[":old"] = text(old)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := s.client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName:                 &s.table,
		Item:                      newRow(key, next, now),
		ConditionExpression:       &condition,
		ExpressionAttributeNames:  map[string]string{"#revision": revisionAttribute, "#until": expiryAttribute},
		ExpressionAttributeValues: values,
	})
	if _, lost := errors.AsType[*types.ConditionalCheckFailedException](err); lost {
		return false, nil
	}
	return err == nil, s.wrap(err)
}

func (s *Store) wrap(err error) error {
	if err == nil {
		return nil
	}
	if _, missing := errors.AsType[*types.ResourceNotFoundException](err); missing {
		return fmt.Errorf("DynamoDB table %s does not exist; sqsward setup creates it: %w", s.table, err)
	}
	return fmt.Errorf("DynamoDB table %s: %w", s.table, err)
}
