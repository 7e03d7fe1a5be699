package workconfig_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sqsward/sqsward/worker"
)

func TestLimitsReachTheWorker(t *testing.T) {
	c := build(t, `
rate_limit: 30/m
limits:
  - {name: calls, rate: 500/m}
  - {name: tokens, rate: 200_000 per minute, cost: .estimated_tokens}
  - {name: each-tenant, concurrency: 2, per: partition}
`)
	got := fmt.Sprint(c.RateLimit)
	for _, l := range c.Limits {
		got += fmt.Sprint("; ", l.Name, " ", l.Rate, l.Period, l.Cost != nil, l.Concurrency, l.PerPartition)
	}
	if want := "0.5; calls 500 1m0s false 0 false; tokens 200000 1m0s true 0 false; each-tenant 0 0s false 2 true"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestACostIsReadFromTheMessageAndNeverQuotesIt(t *testing.T) {
	const sns = `{"Type":"Notification","MessageId":"m","Timestamp":"t","Signature":"s","TopicArn":"arn:aws:sns:us-east-1:000000000000:t","Message":"{\"n\":7}"}`
	for _, c := range []struct{ settings, body, want string }{
		{"cost: .n}]", `{"n": 1200}`, "1200"},
		{"cost: .n}]", `{"n": "12.5"}`, "12.5"},
		{"cost: '(.prompt | length) / 2 + .max'}]", `{"prompt": "secret", "max": 100}`, "103"},
		{"cost: .n // 500}]", `{}`, "500"},
		{"cost_attribute: tokens}]", `secret`, "42"},
		{"cost: .n}]\nbody: {unwrap: [sns]}", sns, "7"},
		{"cost: .n}]\nbody: {drop_s3_test_events: true}", `{"Service":"Amazon S3","Event":"s3:TestEvent","Bucket":"b"}`, "0"},
		{"cost: .n}]", `{}`, ".n in the body is missing or empty"},
		{"cost: .n}]", `{"n": "secret"}`, ".n in the body is not a number, such as 2.5"},
		{"cost: .n}]", `{"n": 1e999}`, ".n in the body is not a number, such as 2.5"},
		{"cost: .n.m}]", `{"n": "secret"}`, "the body does not have the shape that .n.m expects"},
		{"cost: '.n[]'}]", `{"n": [1, 2]}`, "the expression finds several values"},
		{"cost: '.n[]'}]", `{"n": []}`, ".n[] in the body is missing or empty"},
		{"cost: .n}]", `secret`, "the body is not JSON"},
		{"cost_attribute: other}]", `{}`, "the attribute other is missing or empty"},
	} {
		m := message(c.body)
		m.Attributes = map[string]worker.Attribute{"tokens": {Type: "Number", Value: "42"}}
		cost, err := build(t, "limits: [{name: a, rate: 9/s, "+c.settings).Limits[0].Cost(m)
		got := fmt.Sprint(cost)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) || strings.Contains(got, "secret") || string(m.Body) != c.body {
			t.Errorf("%s on %s gives %s, want %s", c.settings, c.body, got, c.want)
		}
	}
}
