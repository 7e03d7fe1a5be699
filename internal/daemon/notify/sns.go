package notify

import (
	"context"
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/sqsward/sqsward/internal/aws/awsenv"
)

// maxSubject is SNS's limit: a subject is under 100 ASCII characters.
const maxSubject = 99

type topic struct {
	client *sns.Client
	arn    string
}

// SNS is a topic, in whichever Region its ARN names. A notice is published as
// text, with attributes that a subscription can filter on.
func SNS(cfg aws.Config, topicARN string) Target {
	if parsed, err := arn.Parse(topicARN); err == nil {
		cfg.Region = parsed.Region
	}
	return topic{client: sns.NewFromConfig(cfg), arn: topicARN}
}

func (topic) Name() string { return "sns" }

func (t topic) send(ctx context.Context, notices []notice) (int, error) {
	n := notices[0]
	attributes := map[string]types.MessageAttributeValue{}
	for name, value := range map[string]string{"kind": string(n.Kind), "queue": n.Queue} {
		if value != "" {
			attributes[name] = types.MessageAttributeValue{DataType: new("String"), StringValue: &value}
		}
	}
	_, err := t.client.Publish(ctx, &sns.PublishInput{
		TopicArn:          &t.arn,
		Subject:           new(n.Title[:min(len(n.Title), maxSubject)]),
		Message:           new(plainLayout(n.Title, n.details(), n.Next)),
		MessageAttributes: attributes,
	})
	if err != nil && !refusedForGood(err) {
		return 1, &temporaryError{error: awsenv.Explain(err)}
	}
	return 1, awsenv.Explain(err)
}

func refusedForGood(err error) bool {
	response, ok := errors.AsType[*smithyhttp.ResponseError](err)
	return ok && !isThrottle(err) && response.HTTPStatusCode()/100 == 4 && !mayPass(response.HTTPStatusCode())
}

// isThrottle goes by the code's words too: the SDK's list lacks SNS's own
// Throttled, and the KMSThrottling of an encrypted topic.
func isThrottle(err error) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && strings.Contains(refusal.ErrorCode(), "Throttl") || retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool()
}
