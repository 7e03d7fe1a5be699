package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"

	"github.com/sqsward/sqsward/internal/setup/subscription"
	"github.com/sqsward/sqsward/internal/text/advice"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

const cloudWatchService = "cloudwatch.amazonaws.com"

func (e *exam) checkTopic(ctx context.Context, action string) {
	topic, err := arn.Parse(action)
	if err != nil || topic.Service != "sns" {
		e.unchecked("topic", "the alarm action "+action, errors.New("only SNS topics are followed; sqsward alarms test tries it"))
		return
	}
	undeliverable := func(summary, fix string) {
		e.add(Finding{
			Check: "topic", Severity: Error, Summary: summary, Fix: fix,
			Reason: "The alarm can never be delivered, and CloudWatch says so only in the alarm's history.",
		})
	}
	if topic.Region != e.aws.Region {
		undeliverable(fmt.Sprintf("Topic %s is in %s, and the alarm in %s.", topic.Resource, topic.Region, e.aws.Region), e.run(advice.SetTopic.With(topic.Resource)))
		return
	}
	out, err := sns.NewFromConfig(e.aws).GetTopicAttributes(ctx, &sns.GetTopicAttributesInput{TopicArn: &action})
	if _, missing := errors.AsType[*types.NotFoundException](err); missing {
		undeliverable(fmt.Sprintf("Topic %s does not exist.", topic.Resource), e.run(advice.SetTopic.With(topic.Resource)))
		return
	}
	if err != nil {
		e.unchecked("topic", "topic "+topic.Resource+" or its subscriptions", err)
		return
	}
	switch p, err := parsePolicy(out.Attributes["Policy"]); {
	case err != nil:
		e.unchecked("topic", "the policy of topic "+topic.Resource, err)
	case len(p.Statement) > 0 && !p.grants(cloudWatchService, "sns:Publish"):
		undeliverable(fmt.Sprintf("The policy of topic %s does not let CloudWatch publish.", topic.Resource),
			"Allow sns:Publish to the service "+cloudWatchService+" in the topic's policy.")
	default:
		e.checkTopicKey(ctx, topic.Resource, out.Attributes["KmsMasterKeyId"])
	}
	e.checkSubscriptions(ctx, topic)
}

func (e *exam) checkTopicKey(ctx context.Context, topic, keyID string) {
	if keyID == "" {
		e.pass("topic", "CloudWatch may publish to topic %s.", topic)
		return
	}
	finding := Finding{
		Check: "topic", Severity: Warning,
		Summary: fmt.Sprintf("Topic %s is encrypted with %s, so the alarm can never be delivered.", topic, keyID),
		Fix:     "Use a key of your own whose policy allows kms:Decrypt and kms:GenerateDataKey* to the service " + cloudWatchService + ", then run sqsward alarms test.",
	}
	switch k, err := e.readKey(ctx, keyID); {
	case err != nil:
		e.unchecked("topic", "the key "+keyID+" of topic "+topic, err)
		return
	case k.awsManaged:
		finding.Severity, finding.Reason = Error, "CloudWatch may not use a key that AWS manages, and that key's policy cannot be changed."
	case k.unusable != "":
		finding.Reason = "The key " + k.unusable + "."
	case !k.policy.grants(cloudWatchService, "kms:Decrypt") || !k.policy.grants(cloudWatchService, "kms:GenerateDataKey"):
		finding.Reason = "The key's policy does not let CloudWatch use it."
	default:
		e.pass("topic", "CloudWatch may publish to topic %s and use its key.", topic)
		return
	}
	e.add(finding)
}

func (e *exam) checkSubscriptions(ctx context.Context, topic arn.ARN) {
	client := sns.NewFromConfig(e.aws)
	subscriptions, err := subscription.List(ctx, client, topic.String())
	if err != nil {
		e.unchecked("subscription", "the subscriptions of topic "+topic.Resource, err)
		return
	}
	var pending []string
	for _, s := range subscriptions {
		if !s.Confirmed {
			pending = append(pending, s.Endpoint)
		}
	}
	sandboxed, err := subscription.Sandboxed(ctx, client, subscriptions)
	if err != nil {
		e.unchecked("sms-sandbox", "whether the SMS sandbox holds back texts", err)
	}
	severity := errorIf(len(pending)+len(sandboxed) >= len(subscriptions))
	if len(sandboxed) > 0 {
		e.add(Finding{
			Check: "sms-sandbox", Severity: severity,
			Summary: "The account is in the SMS sandbox, so nothing reaches " + strings.Join(sandboxed, ", ") + ".",
			Reason:  "In the sandbox, SNS sends text messages only to verified numbers.",
			Fix:     subscription.SandboxFix,
		})
	}
	switch {
	case len(subscriptions) == 0:
		e.add(Finding{
			Check: "subscription", Severity: Error,
			Summary: fmt.Sprintf("Topic %s has no subscription.", topic.Resource),
			Reason:  "The alarm fires, but nobody is notified.",
			Fix:     e.run(advice.Subscribe),
		})
	case len(pending) > 0:
		e.add(Finding{
			Check: "subscription", Severity: severity,
			Summary: fmt.Sprintf("The subscription to topic %s is not confirmed for %s.", topic.Resource, strings.Join(pending, ", ")),
			Reason:  "SNS sends nothing to an unconfirmed subscription.",
			Fix:     "Open the link in the confirmation that AWS sent, then run sqsward alarms test.",
		})
	case len(sandboxed) == 0:
		e.pass("subscription", "Topic %s has %s.", topic.Resource, termtext.Plural(len(subscriptions), "confirmed subscription"))
	}
}
