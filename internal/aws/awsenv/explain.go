package awsenv

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/sqsward/sqsward/internal/aws/awserr"
	"github.com/sqsward/sqsward/internal/problem"
)

// Error is a failure put in one line, with a hint at the way out.
type Error struct {
	// Misconfigured means that a setting is missing or names nothing.
	Misconfigured bool
	message       string
	hint          problem.Hint
	subject       string
	before, after string // what was wrapped around the SDK's error
	cause         error
}

func (e *Error) Error() string { return e.before + e.message + e.after }

// Reword gives the text with its hint in the words of a front end.
func (e *Error) Reword(word func(*problem.Error) string) string {
	return e.before + word(&problem.Error{Hint: e.hint, Err: errors.New(e.message), Subject: e.subject}) + e.after
}

func (e *Error) with(hint problem.Hint) *Error {
	e.hint = hint
	return e
}

func (e *Error) Unwrap() error { return e.cause }

func misconfigured(cause error, format string, args ...any) *Error {
	e := failed(cause, format, args...)
	e.Misconfigured = true
	return e
}

func failed(cause error, format string, args ...any) *Error {
	return &Error{message: strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " "), cause: cause}
}

// Explain rewords the SDK's part of err, and keeps what was wrapped around it.
// Any other error, nil too, comes back as it is.
func Explain(err error) error {
	call, ok := errors.AsType[*smithy.OperationError](err)
	if !ok {
		return err
	}
	before, after, found := strings.Cut(err.Error(), call.Error())
	if !found {
		return err // it has been put in other words already
	}
	explained := explain(call)
	explained.before, explained.after, explained.cause = before, after, err
	return explained
}

func explain(call *smithy.OperationError) *Error {
	action := strings.ToLower(call.Service()) + ":" + call.Operation()
	if call.Service() == "SQS" {
		action = strings.TrimSuffix(action, "Batch") // IAM has no batch actions
	}
	place, ok := errors.AsType[*callError](call)
	if !ok {
		place = &callError{region: "this Region"}
	}
	if _, ok := errors.AsType[*types.QueueDoesNotExist](call); ok {
		return noQueue(place)
	}
	if refusal, ok := errors.AsType[smithy.APIError](call); ok {
		return explainRefusal(refusal, action, place)
	}
	if errors.Is(call, context.Canceled) {
		return failed(nil, "interrupted")
	}
	if errors.Is(call, context.DeadlineExceeded) {
		return failed(nil, "%s timed out with no response", action).with(problem.CheckEndpoint)
	}
	if request, ok := errors.AsType[*url.Error](call); ok {
		return failed(nil, "cannot reach %s (%v)", hostOf(request.URL), rootCause(request)).with(problem.CheckEndpoint)
	}
	if response, ok := errors.AsType[*smithyhttp.ResponseError](call); ok && response.HTTPStatusCode() != 0 {
		return failed(nil, "%s got a response that cannot be read (HTTP %d, %v)", action, response.HTTPStatusCode(), rootCause(call)).with(problem.CheckEndpoint)
	}
	return failed(nil, "%s failed: %v", action, rootCause(call))
}

// A refusal may name another action than the call's: a move task needs
// several, and an encrypted queue needs KMS.
var deniedActionPattern = regexp.MustCompile(`to perform:? ([a-z0-9]+:[A-Za-z]+)`)

func explainRefusal(refusal smithy.APIError, action string, place *callError) *Error {
	code := refusal.ErrorCode()
	switch strings.TrimSuffix(code, "Exception") {
	case "AWS.SimpleQueueService.NonExistentQueue", "QueueDoesNotExist":
		return noQueue(place)
	case "ExpiredToken", "RequestExpired", "TokenRefreshRequired":
		return failed(nil, "the AWS credentials have expired: renew them, as with aws sso login")
	case "InvalidClientTokenId", "UnrecognizedClient", "InvalidAccessKeyId", "InvalidSecurity", "SignatureDoesNotMatch", "InvalidSignature":
		return failed(nil, "AWS does not accept the credentials (%s): check the keys and this machine's clock", code).with(problem.CheckProfile)
	case "KMS.AccessDenied", "KmsAccessDenied":
		return failed(nil, "access to the queue's KMS key is denied: allow kms:Decrypt and kms:GenerateDataKey on it")
	case "UnknownError":
		return failed(nil, "%s got a response that is not from AWS, perhaps from a proxy", action).with(problem.CheckEndpoint)
	}
	if awserr.IsAccessDenied(refusal) {
		if named := deniedActionPattern.FindStringSubmatch(refusal.ErrorMessage()); named != nil && !strings.EqualFold(named[1], action) {
			action = named[1]
		}
		if place.queue != "" && strings.HasPrefix(action, "sqs:") {
			action += " on " + place.queue
		}
		return failed(nil, "access denied: allow %s in the IAM policy", action).with(problem.PrintPolicy)
	}
	return failed(nil, "%s failed: %s (%s)", action, refusal.ErrorMessage(), code)
}

// noQueue names both causes, because SQS answers a denied look-up as it does a missing queue.
func noQueue(place *callError) *Error {
	queue := strings.TrimSpace("queue " + place.queue)
	return misconfigured(nil, "%s does not exist in %s, or sqs:GetQueueUrl is denied on it", queue, place.region).with(problem.FindQueue)
}

func hostOf(endpoint string) string {
	if u, err := url.Parse(endpoint); err == nil {
		return u.Scheme + "://" + u.Host
	}
	return "the endpoint"
}

func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
