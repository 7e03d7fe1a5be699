// Package cwclient makes CloudWatch clients that also work behind servers and
// proxies that predate the SDK's move to CBOR.
package cwclient

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/schemas"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/aws/smithy-go/transport/http/protocol/awsjson"
)

// New returns a client that speaks CBOR, and CloudWatch's JSON protocol once a
// server has shown that it understands only that.
func New(cfg aws.Config) *cloudwatch.Client {
	return cloudwatch.NewFromConfig(cfg, func(o *cloudwatch.Options) {
		n := &negotiator{ClientProtocol: o.Protocol, json: awsjson.New10(schemas.GraniteServiceVersion20100801)}
		o.Protocol = n
		o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
			return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("NegotiateProtocol", n.negotiate), middleware.Before)
		})
	})
}

type negotiator struct {
	smithyhttp.ClientProtocol // CBOR
	json                      smithyhttp.ClientProtocol
	needsJSON                 atomic.Bool
}

type useJSON struct{}

// SpeaksJSON tells middleware whether the call under way uses the JSON protocol.
func SpeaksJSON(ctx context.Context) bool { return ctx.Value(useJSON{}) != nil }

// notCBORError is an answer from a server that did not recognise the request.
type notCBORError struct{}

func (notCBORError) Error() string        { return "the server does not speak CBOR" }
func (notCBORError) RetryableError() bool { return false }

func (n *negotiator) negotiate(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
	if !n.needsJSON.Load() {
		out, metadata, err := next.HandleInitialize(ctx, in)
		if !errors.Is(err, notCBORError{}) {
			return out, metadata, err
		}
	}
	out, metadata, err := next.HandleInitialize(context.WithValue(ctx, useJSON{}, true), in)
	if err == nil {
		n.needsJSON.Store(true)
	}
	return out, metadata, err
}

func (n *negotiator) SerializeRequest(ctx context.Context, schema *smithy.OperationSchema, in smithy.Serializable, req *smithyhttp.Request) error {
	if SpeaksJSON(ctx) {
		return n.json.SerializeRequest(ctx, schema, in, req)
	}
	return n.ClientProtocol.SerializeRequest(ctx, schema, in, req)
}

func (n *negotiator) DeserializeResponse(ctx context.Context, schema *smithy.OperationSchema, types *smithy.TypeRegistry, resp *smithyhttp.Response, out smithy.Deserializable) error {
	if SpeaksJSON(ctx) {
		return n.json.DeserializeResponse(ctx, schema, types, resp, out)
	}
	if refusesCBOR(resp.Response) {
		return notCBORError{}
	}
	return n.ClientProtocol.DeserializeResponse(ctx, schema, types, resp, out)
}

// refusesCBOR relies on the protocol's rule that every answer names it. A bare
// 403, 429 or 503 says something else, and is left to the SDK.
func refusesCBOR(resp *http.Response) bool {
	if resp.Header.Get("Smithy-Protocol") != "" {
		return false
	}
	switch resp.StatusCode {
	case http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusUnsupportedMediaType,
		http.StatusInternalServerError, http.StatusNotImplemented:
		return true
	}
	return false
}
