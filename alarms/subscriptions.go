package alarms

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/sns"

	"github.com/sqsward/sqsward/internal/setup/plan"
	"github.com/sqsward/sqsward/internal/setup/subscription"
)

// firstStep is what has to happen before a new subscription receives anything.
var firstStep = map[string][]string{
	"email":  {"receives nothing until the link in AWS's e-mail is opened"},
	"http":   {"receives nothing until the endpoint confirms"},
	"https":  {"receives nothing until the endpoint confirms"},
	"sqs":    {"the queue's policy must let the topic send to it"},
	"lambda": {"the function's policy must let the topic invoke it"},
}

func (c *Client) planSubscriptions(ctx context.Context, p *plan.Plan, t *topic, subscribers []string) error {
	var existing []subscription.Subscription
	if t.arn != "" && len(subscribers) > 0 {
		var err error
		if existing, err = subscription.List(ctx, c.sns, t.arn); err != nil {
			return err
		}
	}
	for _, subscriber := range slices.Compact(slices.Sorted(slices.Values(subscribers))) {
		protocol, _ := subscription.Protocol(subscriber) // validated by Apply
		shown := subscription.Redact(subscriber)
		i := slices.IndexFunc(existing, func(s subscription.Subscription) bool { return s.Is(subscriber) })
		switch {
		case i >= 0 && existing[i].Confirmed:
			p.Keep("subscription", shown)
		case i >= 0:
			p.Keep("subscription", shown, "not confirmed yet")
		default:
			change := Change{Action: plan.Create, Resource: "subscription", Name: shown, Details: firstStep[protocol]}
			p.Add(change, func(ctx context.Context) error {
				_, err := c.sns.Subscribe(ctx, &sns.SubscribeInput{TopicArn: &t.arn, Protocol: &protocol, Endpoint: &subscriber})
				if err != nil && strings.Contains(err.Error(), subscriber) {
					return errors.New(strings.ReplaceAll(err.Error(), subscriber, shown))
				}
				return err
			})
		}
	}
	return nil
}
