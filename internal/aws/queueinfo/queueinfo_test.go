package queueinfo

import (
	"strings"
	"testing"
)

func TestURLsGiveRegionAccountAndName(t *testing.T) {
	for queueURL, want := range map[string]Address{
		"https://sqs.eu-west-2.amazonaws.com/123456789012/jobs":                {Region: "eu-west-2", Account: "123456789012", Name: "jobs"},
		"https://sqs.us-gov-west-1.amazonaws.com/123456789012/jobs.fifo/":      {Region: "us-gov-west-1", Account: "123456789012", Name: "jobs.fifo"},
		"https://eu-west-2.queue.amazonaws.com/123456789012/jobs":              {Region: "eu-west-2", Account: "123456789012", Name: "jobs"},
		"https://vpce-1-ab.sqs.us-east-2.vpce.amazonaws.com/123456789012/Jobs": {Region: "us-east-2", Account: "123456789012", Name: "Jobs"},
		"http://127.0.0.1:4566/000000000000/jobs":                              {Account: "000000000000", Name: "jobs"},
	} {
		if got, err := ParseURL(queueURL); err != nil || got != want {
			t.Errorf("ParseURL(%q) = %+v, %v; want %+v", queueURL, got, err, want)
		}
	}
}

func TestMalformedURLsShowTheRightShape(t *testing.T) {
	for _, queueURL := range []string{"", "jobs", "https:/x/1/jobs", "ftp://host/1/jobs", "https://host/jobs", "https://host/1/a b"} {
		if _, err := ParseURL(queueURL); err == nil || !strings.Contains(err.Error(), "ACCOUNT/NAME") {
			t.Errorf("ParseURL(%q) error = %v", queueURL, err)
		}
	}
}

func TestReceiveCountIsReadQuotedOrBare(t *testing.T) {
	const dlq = "arn:aws:sqs:us-east-1:123456789012:jobs-dlq"
	for _, count := range []string{`4`, `"4"`} {
		info, err := parse("url", map[string]string{
			"QueueArn":      "arn:aws:sqs:us-east-1:123456789012:jobs",
			"RedrivePolicy": `{"deadLetterTargetArn":"` + dlq + `","maxReceiveCount":` + count + `}`,
		})
		if err != nil || info.Redrive.MaxReceives != 4 || info.Redrive.DLQ.ARN() != dlq {
			t.Errorf("count %s: got %+v, %v", count, info.Redrive, err)
		}
	}
}

func TestEveryKindOfHostGivesItsRegion(t *testing.T) {
	for host, region := range map[string]string{
		"us-west-2.queue.amazonaws.com":               "us-west-2",
		"vpce-0a-1b.sqs.us-east-2.vpce.amazonaws.com": "us-east-2",
		"sqs.us-east-2.api.aws":                       "us-east-2",
		"sqs.cn-north-1.amazonaws.com.cn":             "cn-north-1",
		"sqs-fips.us-gov-west-1.amazonaws.com":        "us-gov-west-1",
		"queue.amazonaws.com":                         "us-east-1",
		"127.0.0.1:4566":                              "",
	} {
		if got, err := Parse("https://" + host + "/000000000000/jobs"); err != nil || got.Region != region {
			t.Errorf("%s: got %q, %v", host, got.Region, err)
		}
	}
}

func TestNamesThatSuggestADLQ(t *testing.T) {
	for want, names := range map[bool][]string{
		true:  {"fn-dlq", "dlq", "dlq_mail", "OrdersDLQ", "app-ResizeDlq1A2B-xyz", "jobs-dlq.fifo", "DeadLetterQueue", "dead-letters", "error", "submit-order_error"},
		false: {"jobs", "handlq", "dlquery", "error-reports", "terror", "deadline"},
	} {
		for _, name := range names {
			if (Address{Name: name}).NamedLikeDLQ() != want {
				t.Errorf("%s: want %v", name, want)
			}
		}
	}
}
