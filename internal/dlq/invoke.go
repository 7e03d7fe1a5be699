package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/sqsward/sqsward/internal/aws/awserr"
)

const (
	invokeTimeout  = time.Minute
	invokeAttempts = 6
)

// Function is a Lambda function that a replay invokes in place of sending to a queue.
type Function struct {
	name   string
	client *lambda.Client
}

// NewFunction takes a name or an ARN, with any version or alias. It calls no service.
func NewFunction(cfg aws.Config, name string) *Function {
	return &Function{name, lambda.NewFromConfig(cfg, func(o *lambda.Options) {
		// With the SDK's quota of retries, some throttling would end the replay.
		o.Retryer = retry.NewStandard(func(o *retry.StandardOptions) { o.MaxAttempts, o.RateLimiter = invokeAttempts, ratelimit.None })
	})}
}

// send invokes the function for each letter, until a failure that would strike them all.
func (f *Function) send(ctx context.Context, batch []Outgoing) (deliveries []delivery, _ error) {
	for _, p := range batch {
		if ctx.Err() != nil {
			break
		}
		d := f.invoke(ctx, p)
		if status := statusOf(d.err); d.err == nil || status == http.StatusRequestEntityTooLarge || isBadContent(d.err) {
			deliveries = append(deliveries, d)
			continue
		}
		if d.maybeTwice {
			deliveries = append(deliveries, d)
		}
		return deliveries, f.explain(d.err)
	}
	return deliveries, ctx.Err()
}

// invoke outlasts ctx, so that an event which Lambda accepts is always deleted.
func (f *Function) invoke(ctx context.Context, p Outgoing) delivery {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), invokeTimeout)
	defer cancel()
	in := &lambda.InvokeInput{FunctionName: &f.name, InvocationType: types.InvocationTypeEvent, Payload: []byte(p.Event)}
	d := delivery{Outgoing: p}
	out, err := f.client.Invoke(ctx, in, lambda.WithAPIOptions(noteLostAnswers(&d.maybeTwice)))
	switch {
	case err != nil:
		d.err = err
	case out.StatusCode != http.StatusAccepted:
		d.err = fmt.Errorf("the response was HTTP %d, not the 202 with which Lambda accepts an event", out.StatusCode)
	default:
		// A failure of this invocation comes back under its request id.
		id, _ := awsmiddleware.GetRequestIDMetadata(out.ResultMetadata)
		d.copyID = cmp.Or(id, "invocation of "+p.ID)
	}
	return d
}

// noteLostAnswers reports an attempt that Lambda may have accepted, though it failed here.
func noteLostAnswers(lost *bool) func(*middleware.Stack) error {
	return func(stack *middleware.Stack) error {
		return stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc("noteLostAnswers", func(
			ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
		) (middleware.FinalizeOutput, middleware.Metadata, error) {
			out, metadata, err := next.HandleFinalize(ctx, in)
			dial, _ := errors.AsType[*net.OpError](err)
			*lost = *lost || (err != nil && statusOf(err)/100 != 4 && (dial == nil || dial.Op != "dial"))
			return out, metadata, err
		}), "Retry", middleware.After)
	}
}

func statusOf(err error) int {
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		return response.HTTPStatusCode()
	}
	return 0
}

func isBadContent(err error) bool {
	_, ok := errors.AsType[*types.InvalidRequestContentException](err)
	return ok
}

func (f *Function) explain(err error) error {
	if awserr.IsAccessDenied(err) {
		return fmt.Errorf("access denied: allow lambda:InvokeFunction on %s in the IAM policy", f.name)
	}
	if statusOf(err) == http.StatusNotFound {
		return fmt.Errorf("the function %s does not exist in %s; check its name, and any version or alias", f.name, f.client.Options().Region)
	}
	return fmt.Errorf("invoke %s: %w", f.name, err)
}
