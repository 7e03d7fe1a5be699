package workconfig

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/sqsward/sqsward/config"
	"github.com/sqsward/sqsward/internal/daemon/forward"
	"github.com/sqsward/sqsward/internal/failure"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/envelope"
	"github.com/sqsward/sqsward/worker/envelope/s3payload"
)

// prepare unwraps and then checks a body. It is nil if neither is asked for.
func prepare(body config.Body, rules forward.Rules, cfg aws.Config) (worker.Handler, error) {
	var stages []worker.Handler
	if len(body.Unwrap) > 0 || body.DropS3TestEvents || len(body.S3Pointers.Buckets) > 0 {
		stages = append(stages, unwrap(body, cfg))
	}
	if body.Schema != "" {
		check, err := checkAgainstSchema(body.Schema)
		if err != nil {
			return nil, fmt.Errorf("body.schema: %w", err)
		}
		stages = append(stages, check)
	}
	if len(stages) == 0 {
		return nil, nil
	}
	return func(ctx context.Context, m *worker.Message) error {
		for _, stage := range stages {
			if err := stage(ctx, m); err != nil {
				return rules.Apply(err)
			}
		}
		return nil
	}, nil
}

// envelopesOf leaves out S3 pointers, which need a call.
func envelopesOf(body config.Body) envelope.Config {
	return envelope.Config{
		SNS:              slices.Contains(body.Unwrap, "sns"),
		EventBridge:      slices.Contains(body.Unwrap, "eventbridge"),
		S3Events:         slices.Contains(body.Unwrap, "s3"),
		DropS3TestEvents: body.DropS3TestEvents,
	}
}

func unwrap(body config.Body, cfg aws.Config) worker.Handler {
	envelopes := envelopesOf(body)
	if pointers := body.S3Pointers; len(pointers.Buckets) > 0 {
		// A stand-in for S3 has no host name for each bucket.
		client := s3.NewFromConfig(cfg, func(o *s3.Options) { o.UsePathStyle = o.BaseEndpoint != nil })
		envelopes.Fetch = s3payload.Fetcher(client, s3payload.Config{Buckets: pointers.Buckets, MaxBytes: int(pointers.MaxBytes)})
	}
	return envelope.Unwrap(envelopes)
}

// lookInside gives the partition and the costs the message as the handler will see it, but fetches nothing.
func lookInside(c *worker.Config, body config.Body) {
	if len(body.Unwrap) == 0 && !body.DropS3TestEvents {
		return
	}
	unwrap := envelope.Unwrap(envelopesOf(body))
	if partition := c.Partition; partition != nil && len(body.Unwrap) > 0 {
		c.Partition = func(m *worker.Message) string {
			_ = unwrap(context.Background(), m) // m is a copy, and a bad envelope is reported when it runs
			return partition(m)
		}
	}
	c.Limits = slices.Clone(c.Limits) // a program may give one list to several queues
	for i, limit := range c.Limits {
		if limit.Cost == nil {
			continue
		}
		c.Limits[i].Cost = func(m *worker.Message) (float64, error) {
			inside := *m
			if unwrap(context.Background(), &inside) == nil {
				return limit.Cost(&inside)
			}
			return 0, nil // it is dropped or failed when it runs, before any handler is called
		}
	}
}

// decodeBody keeps numbers as they were written, however many digits they have.
func decodeBody(body []byte) (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\uFEFF"))))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) == nil {
		if _, err := decoder.Token(); errors.Is(err, io.EOF) {
			return value, nil
		}
	}
	return nil, invalid("not-json", errors.New("the body is not JSON"))
}

// maxDigits is far past any float. The validator writes numbers out in full, so
// that 1e999999 would cost it dearly, and a larger one makes it panic.
const maxDigits = 1000

func hasOutsizeNumber(value any) bool {
	switch v := value.(type) {
	case json.Number:
		digits, exponent, _ := strings.Cut(strings.ToLower(string(v)), "e")
		power, _ := strconv.ParseInt(exponent, 10, 32) // out of range gives the nearest value
		return int64(len(digits))+max(power, -power) > maxDigits
	case []any:
		return slices.ContainsFunc(v, hasOutsizeNumber)
	case map[string]any:
		for _, field := range v {
			if hasOutsizeNumber(field) {
				return true
			}
		}
	}
	return false
}

func invalid(cause string, err error) error {
	return &failure.Note{Err: err, Class: string(worker.ClassPermanent), Cause: cause, Invalid: true}
}
