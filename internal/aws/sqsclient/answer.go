package sqsclient

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// MiddlewarePrefix begins the id of each middleware of ours. None of them
// looks at what a call returns.
const MiddlewarePrefix = "sqsward."

// IsWatched reports whether client has middleware, interceptors or a protocol
// of its user's, which may read or rewrite what a call returns.
func IsWatched(client *sqs.Client) bool {
	options, plain := client.Options(), sqs.New(sqs.Options{}).Options()
	return slices.ContainsFunc(options.APIOptions, isForeign) ||
		!reflect.DeepEqual(options.Interceptors, plain.Interceptors) ||
		reflect.TypeOf(options.Protocol) != reflect.TypeOf(plain.Protocol)
}

// isForeign tries an option on an empty stack. One that adds nothing there may
// do so to a real call's.
func isForeign(option func(*middleware.Stack) error) bool {
	stack := middleware.NewStack("", smithyhttp.NewStackRequest)
	err := option(stack)
	ids := slices.Concat(stack.Initialize.List(), stack.Serialize.List(), stack.Build.List(), stack.Finalize.List(), stack.Deserialize.List())
	return err != nil || len(ids) == 0 ||
		slices.ContainsFunc(ids, func(id string) bool { return !strings.HasPrefix(id, MiddlewarePrefix) })
}

// Decoder is offered the body of a successful answer ahead of the SDK, and must
// not keep it. If it takes the answer, the call's own output is empty.
type Decoder func(body []byte) (taken bool)

// Use is an option for one call.
func (d Decoder) Use(o *sqs.Options) {
	o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
		_ = stack.Deserialize.Insert(d, "OperationDeserializer", middleware.After) // failing that, the SDK decodes
		return nil
	})
}

// ID names the middleware.
func (Decoder) ID() string { return MiddlewarePrefix + "Decoder" }

const (
	// largestPooled keeps a burst of large messages from filling the pool with buffers of their size.
	largestPooled = 256 << 10
	// largestExpected is above ten messages of 1 MiB. A longer claim is believed only as it arrives.
	largestExpected = 16 << 20
)

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// HandleDeserialize leaves the SDK what it would have had, if d does not take it.
func (d Decoder) HandleDeserialize(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (middleware.DeserializeOutput, middleware.Metadata, error) {
	out, metadata, err := next.HandleDeserialize(ctx, in)
	response, ok := out.RawResponse.(*smithyhttp.Response)
	if err != nil || !ok || response.StatusCode != http.StatusOK {
		return out, metadata, err
	}
	body := bodies.Get().(*bytes.Buffer)
	body.Grow(int(min(max(response.ContentLength, 0), largestExpected)) + bytes.MinRead)
	_, readErr := body.ReadFrom(response.Body)
	left := replay{Closer: response.Body, err: io.EOF}
	if readErr != nil {
		left.err = readErr
	} else if !d(body.Bytes()) {
		left.text.Reset(bytes.Clone(body.Bytes()))
	}
	if body.Reset(); body.Cap() <= largestPooled {
		bodies.Put(body)
	}
	response.Body = &left
	return out, metadata, nil
}

// replay is a body that has been read, and ends as the real one did.
type replay struct {
	io.Closer
	text bytes.Reader
	err  error
}

func (r *replay) Read(p []byte) (int, error) {
	if r.text.Len() == 0 {
		return 0, r.err
	}
	return r.text.Read(p)
}
