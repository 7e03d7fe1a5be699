package emulator

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/emulator/cloudwatchsim"
	"github.com/sqsward/sqsward/internal/emulator/wire"
)

const (
	cloudWatchShape = "GraniteServiceVersion20100801"
	snsVersion      = "2010-03-31"
	stsVersion      = "2011-06-15"
)

var sts = wire.QueryService{
	// Any role can be assumed. The caller keeps its key, and so its policy.
	"AssumeRole": func(req *wire.Request, _ url.Values) ([]wire.XML, *wire.Error) {
		return []wire.XML{wire.Element("Credentials",
			wire.Text("AccessKeyId", req.AccessKeyID),
			wire.Text("SecretAccessKey", "test"),
			wire.Text("SessionToken", "test"),
			wire.Text("Expiration", time.Now().Add(time.Hour).UTC().Format(time.RFC3339)),
		)}, nil
	},
	"GetCallerIdentity": func(req *wire.Request, _ url.Values) ([]wire.XML, *wire.Error) {
		return []wire.XML{
			wire.Text("Account", Account),
			wire.Text("Arn", wire.ARN("iam", "", "user/emulator")),
			wire.Text("UserId", req.AccessKeyID),
		}, nil
	},
}

// route tells the service from the protocol, so that unsigned requests work too.
func (e *Emulator) route(r *http.Request, body []byte) (*wire.Request, wire.Service) {
	req := newRequest(r, body)
	req.Allows = e.checker(req.AccessKeyID)
	shape, operation, isJSON := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	cborOperation, isCBOR := strings.CutPrefix(r.URL.Path, "/service/"+cloudWatchShape+"/operation/")
	switch {
	case shape == "AmazonSQS":
		req.Service, req.Operation = "sqs", operation
		return req, e.sqs
	case shape == cloudWatchShape:
		req.Service, req.Operation = "cloudwatch", operation
		return req, cloudwatchsim.API{Service: e.cloudWatch, JSON: true}
	case isCBOR:
		req.Service, req.Operation = "cloudwatch", cborOperation
		return req, cloudwatchsim.API{Service: e.cloudWatch}
	case isJSON:
		req.Operation = operation
		return req, refusal{e.sqs}
	}
	form, _ := url.ParseQuery(string(req.Body)) // what is not a form is refused below
	req.Operation = form.Get("Action")
	switch form.Get("Version") {
	case snsVersion:
		req.Service = "sns"
		return req, e.snsAPI
	case stsVersion:
		req.Service = "sts"
		return req, sts
	default:
		return req, refusal{wire.QueryService{}}
	}
}

// refusal turns down every call, in the protocol of the service it wraps.
type refusal struct{ wire.Service }

func (refusal) Decode(req *wire.Request) (wire.Action, *wire.Error) {
	call := cmp.Or(strings.TrimSpace(req.Service+" "+req.Operation), "this request")
	return wire.Action{}, wire.Unsupported(call + ". It has SQS (JSON), CloudWatch (CBOR or JSON), SNS and STS")
}

// newRequest reads the caller from "Credential=KEY/DATE/REGION/SERVICE/aws4_request".
// The signature itself is not checked.
func newRequest(r *http.Request, body []byte) *wire.Request {
	scheme := "http://"
	if r.TLS != nil {
		scheme = "https://"
	}
	req := &wire.Request{Region: Region, BaseURL: scheme + cmp.Or(r.Host, r.URL.Host), Body: body}
	_, credential, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	if scope := strings.SplitN(credential, "/", 5); len(scope) == 5 {
		req.AccessKeyID, req.Region, req.Service = scope[0], scope[2], scope[3]
	}
	if r.Header.Get("Content-Encoding") == "gzip" {
		req.Body = gunzip(body)
	}
	return req
}

// gunzip returns what it cannot unpack unchanged, for the service to refuse.
func gunzip(body []byte) []byte {
	r, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return body
	}
	plain, err := io.ReadAll(io.LimitReader(r, maxRequestBytes))
	if err != nil {
		return body
	}
	return plain
}
