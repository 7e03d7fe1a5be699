package survey

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go/middleware"
	"golang.org/x/time/rate"

	"github.com/sqsward/sqsward/internal/aws/awsenv"
)

// Concurrency is how many queues are read at once.
const Concurrency = 16

const (
	// usualRate is what SQS allows each action on a FIFO queue, its lowest stated limit.
	usualRate = 300
	// attempts outlasts the throttling that other callers in the account cause.
	attempts = 6
)

// Reading gives a configuration for one look at many queues, which must change
// nothing. Its calls keep to AWS's rate limits, and a call that is repeated
// gets the first answer again.
func Reading(cfg aws.Config) aws.Config {
	c := &calls{}
	cfg = cfg.Copy()
	cfg.Retryer = func() aws.Retryer {
		return retry.NewStandard(func(o *retry.StandardOptions) { o.MaxAttempts, o.RateLimiter = attempts, ratelimit.None })
	}
	cfg.APIOptions = append(slices.Clip(cfg.APIOptions), func(stack *middleware.Stack) error {
		if err := stack.Initialize.Add(middleware.InitializeMiddlewareFunc("AskOnce", c.askOnce), middleware.After); err != nil {
			return err
		}
		return stack.Finalize.Add(middleware.FinalizeMiddlewareFunc("Pace", c.pace), middleware.After)
	})
	return cfg
}

func onlyWhenThrottled() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.Retryables = attempts, []retry.IsErrorRetryable{retry.RetryableErrorCode{Codes: retry.DefaultThrottleErrorCodes}}
	})
}

type calls struct {
	limiters sync.Map // by operation
	answers  sync.Map // by operation and input
}

type answer struct {
	ready    chan struct{}
	result   any
	metadata middleware.Metadata
	err      error
}

func (c *calls) askOnce(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (out middleware.InitializeOutput, _ middleware.Metadata, _ error) {
	input, err := json.Marshal(in.Parameters)
	if err != nil {
		return out, middleware.Metadata{}, err
	}
	entry, asked := c.answers.LoadOrStore(middleware.GetOperationName(ctx)+string(input), &answer{ready: make(chan struct{})})
	a := entry.(*answer)
	if !asked {
		first, metadata, err := next.HandleInitialize(ctx, in)
		a.result, a.metadata, a.err = first.Result, metadata, err
		close(a.ready)
	}
	<-a.ready
	if a.err != nil {
		return out, middleware.Metadata{}, a.err
	}
	// The SDK writes to the result that it is given, so each caller gets a copy.
	own := reflect.New(reflect.TypeOf(a.result).Elem())
	own.Elem().Set(reflect.ValueOf(a.result).Elem())
	return middleware.InitializeOutput{Result: own.Interface()}, a.metadata.Clone(), nil
}

func (c *calls) pace(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
	operation := middleware.GetOperationName(ctx)
	limit, slow := awsenv.Rates[operation]
	if !slow {
		limit = usualRate
	}
	limiter, _ := c.limiters.LoadOrStore(operation, rate.NewLimiter(limit, 1))
	if err := limiter.(*rate.Limiter).Wait(ctx); err != nil {
		return middleware.FinalizeOutput{}, middleware.Metadata{}, err
	}
	return next.HandleFinalize(ctx, in)
}
