package emulator_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
)

func TestAProfileCanAssumeItsRole(t *testing.T) {
	cfg := emulatortest.Start(t, emulator.Options{}).AWSConfig()
	role := must(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), "arn:aws:iam::000000000000:role/oncall").Retrieve(t.Context()))
	equal(t, "key", role.AccessKeyID, must(cfg.Credentials.Retrieve(t.Context())).AccessKeyID)
	equal(t, "expired", role.Expired(), false)
}

func TestOverASocketNamesFollowTheRequest(t *testing.T) {
	env := emulatortest.Start(t, emulator.Options{})
	url, cfg := env.Listen(), env.AWSConfig()
	cfg.BaseEndpoint, cfg.Region, cfg.HTTPClient = &url, "eu-west-1", &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	env.SQS = sqs.NewFromConfig(cfg)
	w := world{env, t}

	q := &queue{URL: *must(w.SQS.CreateQueue(t.Context(), &sqs.CreateQueueInput{QueueName: new("q")})).QueueUrl}
	equal(t, "URL", q.URL, url+"/000000000000/q")
	equal(t, "ARN", w.attributes(q)["QueueArn"], "arn:aws:sqs:eu-west-1:000000000000:q")
	equal(t, "account", *must(sts.NewFromConfig(cfg).GetCallerIdentity(t.Context(), nil)).Account, emulator.Account)

	w.faultOnce(emulator.Fault{LoseResponse: true})
	wantError(t, w.send(q, "a", nil), "", "")
	equal(t, "the SDK's retry after a dropped connection left a copy", env.Stats("q").Visible >= 2, true)
}

func post(handler http.Handler, target string, body io.Reader) *httptest.ResponseRecorder {
	req, resp := httptest.NewRequest(http.MethodPost, "/", body), httptest.NewRecorder()
	req.Header.Set("X-Amz-Target", target)
	handler.ServeHTTP(resp, req)
	return resp
}

func TestCloudWatchAlsoSpeaksJSON(t *testing.T) {
	simulate(t, emulator.Options{}, func(t *testing.T, w world) {
		wantError(t, w.putAlarm(plainAlarm(customMetric("m"))), "", "")
		resp := post(w, "GraniteServiceVersion20100801.DescribeAlarms", strings.NewReader(`{"AlarmNames":["a"],"MaxRecords":1}`))
		var out struct {
			MetricAlarms []struct{ StateUpdatedTimestamp float64 }
		}
		wantError(t, json.Unmarshal(resp.Body.Bytes(), &out), "", "")
		equal(t, "timestamp", out.MetricAlarms[0].StateUpdatedTimestamp, float64(w.alarm().StateUpdatedTimestamp.Unix()))
	})
}

func TestMalformedRequestsAreRefused(t *testing.T) {
	env := emulatortest.Start(t, emulator.Options{})
	for _, target := range []string{
		"", "DynamoDB_20120810.GetItem", "AmazonSQS.SendMessageBatch", "AmazonSQS.CancelMessageMoveTask", "AmazonSQS.CreateQueue",
		"GraniteServiceVersion20100801.PutMetricAlarm", "GraniteServiceVersion20100801.GetMetricData", "GraniteServiceVersion20100801.PutMetricData",
	} {
		for _, body := range []string{"", "{}", "null", "[1]", "{", `{"AlarmName":7,"QueueName":7}`} {
			equal(t, target+" "+body, post(env, target, strings.NewReader(body)).Code, http.StatusBadRequest)
		}
	}
	equal(t, "too large", post(env, "AmazonSQS.SendMessage", bytes.NewReader(make([]byte, 9<<20))).Code, http.StatusRequestEntityTooLarge)
}

// BenchmarkDrain times the server alone: one operation receives and deletes ten
// 1 KiB messages in front of a backlog.
func BenchmarkDrain(b *testing.B) {
	for _, name := range []string{"standard", "groups.fifo"} {
		for _, backlog := range []int{10_000, 1_000_000} {
			b.Run(name+"/"+strconv.Itoa(backlog), func(b *testing.B) { drain(b, name, backlog) })
		}
	}
}

func drain(b *testing.B, name string, backlog int) {
	env := emulatortest.Start(b, emulator.Options{})
	var options queueOptions
	if strings.HasSuffix(name, ".fifo") {
		options.Attributes = map[string]string{"DeduplicationScope": "messageGroup", "FifoThroughputLimit": "perMessageGroupId"}
	}
	q, body := env.Queue(name, options), strings.Repeat("a", 1024)
	messages := make([]emulator.Message, backlog+10*b.N)
	for i := range messages {
		messages[i] = emulator.Message{Body: body, GroupID: strconv.Itoa(i / 2)}
	}
	q.SendMessages(messages...)
	receive := `{"QueueUrl":"` + q.URL + `","MaxNumberOfMessages":10,"MessageSystemAttributeNames":["All"]}`
	b.ResetTimer()
	for range b.N {
		rest := post(env, "AmazonSQS.ReceiveMessage", strings.NewReader(receive)).Body.Bytes()
		batch := bytes.NewBufferString(`{"QueueUrl":"` + q.URL + `","Entries":[`)
		for i := range 10 {
			_, rest, _ = bytes.Cut(rest, []byte(`"ReceiptHandle":`))
			batch.WriteString(`{"Id":"` + strconv.Itoa(i) + `","ReceiptHandle":` + string(rest[:bytes.IndexByte(rest, ',')]) + "},")
		}
		batch.Truncate(batch.Len() - 1)
		batch.WriteString("]}")
		post(env, "AmazonSQS.DeleteMessageBatch", batch)
	}
	b.ReportMetric(float64(10*b.N)/b.Elapsed().Seconds(), "messages/s")
	if q.Len() != backlog {
		b.Fatalf("%d messages left, want %d", q.Len(), backlog)
	}
}
