package sqsclient

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go/middleware"
	smithytime "github.com/aws/smithy-go/time"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/time/rate"
)

// throttleLimit is how long one call is repeated while it is throttled. It is
// shorter than callers' timeouts, so that the error names the throttling.
const throttleLimit = 45 * time.Second

// Paced returns a copy of client that starts at most limit calls a second of
// each action, and repeats a throttled call after the SDK has given up on it.
func Paced(client *sqs.Client, limit rate.Limit) *sqs.Client {
	var limiters sync.Map // by action
	pace := func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (out middleware.InitializeOutput, meta middleware.Metadata, err error) {
		limiter, _ := limiters.LoadOrStore(middleware.GetOperationName(ctx), rate.NewLimiter(limit, 10))
		for start := time.Now(); ; {
			if err := limiter.(*rate.Limiter).Wait(ctx); err != nil {
				return out, meta, err
			}
			out, meta, err = next.HandleInitialize(ctx, in)
			if !isThrottled(err) || time.Since(start) > throttleLimit || smithytime.SleepWithContext(ctx, rand.N(time.Second)) != nil {
				return out, meta, err
			}
		}
	}
	return sqs.New(client.Options(), func(o *sqs.Options) {
		o.Protocol = client.Options().Protocol // New has reset it
		o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
			return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("Paced", pace), middleware.After)
		})
	})
}

func isThrottled(err error) bool {
	return retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool()
}

// OnLostAnswer is an option for one call. It calls lost for each try that failed
// but may have taken effect, which the SDK's retries would otherwise hide.
func OnLostAnswer(lost func()) func(*sqs.Options) {
	watch := func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
		out, meta, err := next.HandleFinalize(ctx, in)
		if err != nil && !hadNoEffect(err) {
			lost()
		}
		return out, meta, err
	}
	return func(o *sqs.Options) {
		o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
			return stack.Finalize.Add(middleware.FinalizeMiddlewareFunc("OnLostAnswer", watch), middleware.After)
		})
	}
}

// hadNoEffect reports whether a try was refused, or never had a connection.
func hadNoEffect(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return true
	}
	response, ok := errors.AsType[*smithyhttp.ResponseError](err)
	return isThrottled(err) || ok && response.HTTPStatusCode() >= http.StatusBadRequest && response.HTTPStatusCode() < http.StatusInternalServerError
}
