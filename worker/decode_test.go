package worker

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
	"unicode/utf16"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sqsward/sqsward/internal/test/property"
)

// answering is an HTTP client that gives every call a 200 with this body.
type answering func() io.Reader

func (a answering) Do(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, ContentLength: -1, Body: io.NopCloser(a())}, nil
}

func always(answer string) answering { return func() io.Reader { return strings.NewReader(answer) } }

func queueOn(server answering, options ...func(*sqs.Options)) *queue {
	client := sqs.New(sqs.Options{Region: "us-east-1", BaseEndpoint: new("http://127.0.0.1:9"), Credentials: aws.AnonymousCredentials{}, HTTPClient: server}, options...)
	return newQueue(client, Config{QueueURL: "http://127.0.0.1:9/1/jobs"}, "jobs")
}

func (q *queue) pollOnce() ([]received, error) {
	return q.receive(context.Background(), &poll{asked: maxBatch, wait: time.Minute})
}

// differenceFromSDK polls both ways, and reports whether our decoder took the answer.
func differenceFromSDK(answer string, verify bool) (difference string, taken bool) {
	ours, theirs := queueOn(always(answer)), queueOn(always(answer))
	ours.verify, theirs.verify, theirs.watched = verify, verify, true
	got, gotErr := ours.pollOnce()
	want, wantErr := theirs.pollOnce()
	_, taken = ours.decode([]byte(answer))
	if fmt.Sprint(gotErr) != fmt.Sprint(wantErr) {
		return fmt.Sprintf("error %v, want %v", gotErr, wantErr), taken
	}
	if len(got)+len(want) == 0 {
		return "", taken
	}
	return cmp.Diff(want, got, cmp.AllowUnexported(received{})), taken
}

const checksumOfA = "0cc175b9c0f1b6a831c399e269772661"

// answers says of each whether our decoder should take it.
var answers = map[string]bool{
	`{}`: true, `{"Messages":[]}`: true, `{"Messages":null}`: true, ` { "Messages" : [ { } ] }` + "\r\n": true,
	`{"Messages":[{"MessageId":"1","ReceiptHandle":"AQEB\/+=","Body":"a","MD5OfBody":"` + checksumOfA + `"}]}`:                 true,
	`{"Messages":[{"Body":"\"\\\b\f\n\r\t\u003c\u00E9\ud83d\ude00é","Attributes":null,"MessageAttributes":null,"New":"x"}]}`:   true,
	`{"Messages":[{"Attributes":{"Message\u0047roupId":"aaaaaaaaaaaaa\u0021"}}]}`:                                              true,
	`{"Messages":[{"Attributes":{"ApproximateReceiveCount":"3","SentTimestamp":"1700000000000","MessageGroupId":"g\u0021"}}]}`: true,
	`{"Messages":[{"MessageAttributes":{"a\u002eb":{"DataType":"Binary.x","BinaryValue":"AP8=","StringListValues":[]}}}]}`:     true,
	`{"Messages":[{"MessageAttributes":{"b":{"BinaryValue":"","StringValue":null}}}]}`:                                         true,

	`{"Messages":[{"MD5OfMessageAttributes":[]}]}`:                          false,
	`{"Messages":[{"MessageAttributes":{"a":{"StringListValues":""}}}]}`:    false,
	`{"Messages":[{"MessageAttributes":{"a":{"StringListValues":["x"]}}}]}`: false,
	`{"Messages":[{"Body":"b","MD5OfBody":"` + checksumOfA + `"}]}`:         false,
	`{"Messages":[{"MessageAttributes":{"a":null}}]}`:                       false,
	`{"Messages":[{"Attributes":{"SentTimestamp":null}}]}`:                  false,
	`{"Messages":[{"Body":"\ud83d"}]}`:                                      false,
	"{\"Messages\":[{\"Body\":\"\xff\"}]}":                                  false,
	"{\"Messages\":[{\"Body\":\"\n\"}]}":                                    false,
	`{"Messages":[{"Body":"a","New":{"deep":[1]}}]}`:                        false,
	`{"Messages":[{"MessageAttributes":{"a":{"BinaryValue":"!"}}}]}`:        false,
	`{"Messages":[{"Attributes":{},"Attributes":{}}]}`:                      false,
	`{"Messages":[{}],"Messages":[]}`:                                       false,
	`{"Messages":[null]}`:                                                   false, `{"Messages":[{"Body":"a"},]}`: false, `{"Messages":[{"Body":"a`: false,
	`{}x`: false, ``: false, `<html>`: false,
}

func TestAnswersAreDecodedAsTheSDKDoes(t *testing.T) {
	for answer, want := range answers {
		if difference, taken := differenceFromSDK(answer, true); difference != "" || taken != want {
			t.Errorf("%s: taken %v, want %v\n%s", answer, taken, want, difference)
		}
	}
}

func FuzzAnswersAreDecodedAsTheSDKDoes(f *testing.F) {
	for answer := range answers {
		f.Add(answer, true)
		f.Add(answer, false)
	}
	f.Fuzz(func(t *testing.T, answer string, verify bool) {
		if difference, _ := differenceFromSDK(answer, verify); difference != "" {
			t.Error(difference)
		}
	})
}

func TestWhatSQSCanSendIsNeverLeftToTheSDK(t *testing.T) {
	text := rapid.String()
	attribute := rapid.Custom(func(t *rapid.T) map[string]any {
		if rapid.Bool().Draw(t, "binary") {
			return map[string]any{"DataType": "Binary", "BinaryValue": rapid.SliceOfN(rapid.Byte(), 1, 40).Draw(t, "value")}
		}
		return map[string]any{"DataType": text.Draw(t, "type"), "StringValue": text.Draw(t, "value")}
	})
	message := rapid.Custom(func(t *rapid.T) map[string]any {
		body := text.Draw(t, "body")
		return map[string]any{
			"MessageId": text.Draw(t, "id"), "ReceiptHandle": text.Draw(t, "handle"),
			"Body": body, "MD5OfBody": fmt.Sprintf("%x", md5.Sum([]byte(body))),
			"Attributes":        rapid.MapOf(rapid.SampledFrom(systemAttributes), rapid.OneOf(text, rapid.StringMatching(`\d{1,13}`))).Draw(t, "system"),
			"MessageAttributes": rapid.MapOfN(text, attribute, 0, 10).Draw(t, "attributes"),
		}
	})
	property.Check(t, func(t *rapid.T) {
		answer, err := json.MarshalIndent(map[string]any{"Messages": rapid.SliceOfN(message, 0, maxBatch).Draw(t, "messages")}, "", " ")
		if err != nil {
			t.Fatal(err)
		}
		for _, spelling := range []string{string(answer), inASCII(string(answer))} {
			if difference, taken := differenceFromSDK(spelling, true); difference != "" || !taken {
				t.Fatalf("%s: taken %v\n%s", spelling, taken, difference)
			}
		}
	})
}

func inASCII(text string) string {
	var escaped strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < 0x80 {
			escaped.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&escaped, `\u%04X`, unit)
		}
	}
	return escaped.String()
}

func TestLaterAnswerDoesNotOverwriteAMessage(t *testing.T) {
	const answer = `{"Messages":[{"Body":"a","MessageAttributes":{"k":{"BinaryValue":"YQ=="}}},{"Body":"\u0061"}]}`
	first, err := queueOn(always(answer)).pollOnce()
	_, _ = queueOn(always(strings.NewReplacer(`"a"`, `"b"`, "YQ", "Yg", "61", "62").Replace(answer))).pollOnce()
	if err != nil || string(bytes.Join([][]byte{first[0].Body, first[0].Attributes["k"].Binary, first[1].Body}, nil)) != "aaa" {
		t.Errorf("got %+v, %v", first, err)
	}
}

func TestAnswerThatBreaksOffFailsAsInTheSDK(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broken := errors.New("connection reset")
		outcome := func(watched bool) string {
			calls := 0
			q := queueOn(func() io.Reader {
				calls++
				return io.MultiReader(strings.NewReader(`{"Messages":[{"Body":"a"}]}`), iotest.ErrReader(broken))
			})
			q.watched = watched
			messages, err := q.pollOnce()
			return fmt.Sprint(len(messages), calls, errors.Is(err, broken))
		}
		if got, want := outcome(false), outcome(true); got != want || !strings.HasSuffix(got, "true") {
			t.Errorf("messages, calls and the error's cause are %s, want %s", got, want)
		}
	})
}

type rewriting struct{}

func (rewriting) AfterExecution(_ context.Context, call *smithyhttp.InterceptorContext) error {
	call.Output.(*sqs.ReceiveMessageOutput).Messages[0].MessageId = new("rewritten")
	return nil
}

type rewritingProtocol struct{ smithyhttp.ClientProtocol }

func (p rewritingProtocol) DeserializeResponse(ctx context.Context, schema *smithy.OperationSchema, types *smithy.TypeRegistry, response *smithyhttp.Response, out smithy.Deserializable) error {
	err := p.ClientProtocol.DeserializeResponse(ctx, schema, types, response, out)
	return errors.Join(err, rewriting{}.AfterExecution(ctx, &smithyhttp.InterceptorContext{Output: out}))
}

func TestUsersMiddlewareStillSeesTheMessages(t *testing.T) {
	rewrite := middleware.InitializeMiddlewareFunc("rewrite", func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
		out, metadata, err := next.HandleInitialize(ctx, in)
		return out, metadata, errors.Join(err, rewriting{}.AfterExecution(ctx, &smithyhttp.InterceptorContext{Output: out.Result}))
	})
	for name, option := range map[string]func(*sqs.Options){
		"interceptor": func(o *sqs.Options) { o.Interceptors.AddAfterExecution(rewriting{}) },
		"middleware":  sqs.WithAPIOptions(func(s *middleware.Stack) error { return s.Initialize.Add(rewrite, middleware.Before) }),
		"protocol":    func(o *sqs.Options) { o.Protocol = rewritingProtocol{o.Protocol} },
		"middleware for one operation": sqs.WithAPIOptions(func(s *middleware.Stack) error {
			if s.ID() != "ReceiveMessage" {
				return nil
			}
			return s.Initialize.Add(rewrite, middleware.Before)
		}),
		"middleware beside the SDK's": sqs.WithAPIOptions(func(s *middleware.Stack) error {
			return s.Initialize.Insert(rewrite, "OperationInputValidation", middleware.After)
		}),
	} {
		if got, err := queueOn(always(`{"Messages":[{"MessageId":"1"}]}`), option).pollOnce(); err != nil || got[0].ID != "rewritten" {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}
