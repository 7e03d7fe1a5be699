package subscription

import (
	"strings"
	"testing"
)

func TestSubscribersAreToldApartByTheirShape(t *testing.T) {
	for subscriber, want := range map[string]string{
		"oncall@example.com":                       "email",
		"+15550100":                                "sms",
		"https://user:pw@pager.example.com/key":    "https",
		"arn:aws:sqs:us-east-1:1:inbox":            "sqs",
		"arn:aws:lambda:us-east-1:1:function:page": "lambda",
		"arn:aws:sqs:us-east-1:1:inbox.fifo":       "", // SNS refuses it
		"On Call <oncall@example.com>":             "",
		"arn:aws:sns:us-east-1:1:topic":            "",
	} {
		if got, err := Protocol(subscriber); got != want || (err != nil) != (want == "") {
			t.Errorf("Protocol(%q) = %q, %v; want %q", subscriber, got, err, want)
		}
	}
}

func TestMistypedURLIsRefusedWithoutItsSecret(t *testing.T) {
	for _, subscriber := range []string{
		"pager.example.com/integration/secret/enqueue",
		"pager.example.com?key=secret",
		"user:secret@pager.example.com/hook",
		"user@pager.example.com/secret",
		"https://user:secret word@pager.example.com",
	} {
		if _, err := Protocol(subscriber); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: error = %v", subscriber, err)
		}
	}
}
