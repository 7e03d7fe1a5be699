// Package subscription tells the subscribers of an SNS topic apart, lists them,
// and keeps the secrets in their URLs out of sight.
package subscription

import (
	"context"
	"fmt"
	"net/mail"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"
)

// Subscription is one receiver of a topic's notifications.
type Subscription struct {
	Protocol  string
	Endpoint  string // as Redact shows it
	Confirmed bool

	identity string
}

// Is reports whether s is the subscription of that subscriber.
func (s Subscription) Is(subscriber string) bool { return s.identity == identity(subscriber) }

// List returns who a topic notifies.
func List(ctx context.Context, client *sns.Client, topicARN string) ([]Subscription, error) {
	var all []Subscription
	for pages := sns.NewListSubscriptionsByTopicPaginator(client, &sns.ListSubscriptionsByTopicInput{TopicArn: &topicARN}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("list subscriptions of %s: %w", topicARN, err)
		}
		for _, s := range page.Subscriptions {
			state, endpoint := aws.ToString(s.SubscriptionArn), aws.ToString(s.Endpoint)
			if state != "Deleted" {
				all = append(all, Subscription{aws.ToString(s.Protocol), Redact(endpoint), arn.IsARN(state), identity(endpoint)})
			}
		}
	}
	return all, nil
}

// SandboxFix is the way out for the numbers that Sandboxed returns.
const SandboxFix = "Verify the number in the SNS console, under Text messaging, or ask AWS to move the account out of the SMS sandbox."

// Sandboxed lists the subscribed phone numbers that SNS sends nothing to, because
// the account is in the SMS sandbox and they are not verified.
func Sandboxed(ctx context.Context, client *sns.Client, subscriptions []Subscription) ([]string, error) {
	var numbers []string
	for _, s := range subscriptions {
		if s.Protocol == "sms" {
			numbers = append(numbers, s.Endpoint)
		}
	}
	if len(numbers) == 0 {
		return nil, nil
	}
	status, err := client.GetSMSSandboxAccountStatus(ctx, &sns.GetSMSSandboxAccountStatusInput{})
	if err != nil || !status.IsInSandbox {
		return nil, err
	}
	for pages := sns.NewListSMSSandboxPhoneNumbersPaginator(client, &sns.ListSMSSandboxPhoneNumbersInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, known := range page.PhoneNumbers {
			if known.Status == types.SMSSandboxPhoneNumberVerificationStatusVerified {
				numbers = slices.DeleteFunc(numbers, func(number string) bool { return number == aws.ToString(known.PhoneNumber) })
			}
		}
	}
	return numbers, nil
}

var phonePattern = regexp.MustCompile(`^\+[0-9]{7,15}$`)

// Protocol returns the SNS protocol by which a standard topic reaches a subscriber.
func Protocol(subscriber string) (string, error) {
	if u := webAddress(subscriber); u != nil {
		return u.Scheme, nil
	}
	if parsed, err := arn.Parse(subscriber); err == nil && (parsed.Service == "sqs" || parsed.Service == "lambda") {
		if strings.HasSuffix(subscriber, ".fifo") {
			return "", fmt.Errorf("cannot subscribe %s: alarms notify a standard topic, which SNS does not deliver to a FIFO queue; give a standard queue", parsed.Resource)
		}
		return parsed.Service, nil
	}
	if address, err := mail.ParseAddress(subscriber); err == nil && address.Address == subscriber && !hasURLMarks(subscriber) {
		return "email", nil
	}
	if phonePattern.MatchString(subscriber) {
		return "sms", nil
	}
	return "", fmt.Errorf("cannot subscribe %q: give an e-mail address, a phone number such as +15550100, an https:// URL, or the ARN of a queue or a Lambda function", Redact(subscriber))
}

// Redact cuts a URL to its host, as the rest is often a secret.
func Redact(endpoint string) string {
	if u := webAddress(endpoint); u != nil {
		return u.Scheme + "://" + u.Host + "/…"
	}
	// A mistyped URL holds the same secrets, and its host cannot be told from them.
	if i := strings.IndexAny(endpoint, ":/?#"); i >= 0 && !arn.IsARN(endpoint) {
		return endpoint[:i+1] + "…"
	}
	return endpoint
}

// hasURLMarks catches user@host/path, which the grammar of e-mail addresses allows.
func hasURLMarks(address string) bool {
	return strings.ContainsAny(address[strings.LastIndex(address, "@"):], "/?#")
}

func webAddress(endpoint string) *url.URL {
	u, err := url.Parse(endpoint)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil
	}
	return u
}

// identity leaves out a URL's password, which SNS masks when it lists it.
func identity(endpoint string) string {
	if u := webAddress(endpoint); u != nil {
		return u.Redacted()
	}
	return endpoint
}
