package alarms

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	snstypes "github.com/aws/aws-sdk-go-v2/service/sns/types"

	"github.com/sqsward/sqsward/internal/aws/awserr"
	"github.com/sqsward/sqsward/internal/setup/plan"
)

// ownerTag is on every topic that Apply made.
var ownerTag = snstypes.Tag{Key: new("managed-by"), Value: new("sqsward")}

type topic struct {
	name string
	arn  string // empty until the plan's step has created the topic
}

func (c *Client) planTopic(ctx context.Context, p *plan.Plan, cfg Config, existing map[Kind]types.MetricAlarm) (*topic, error) {
	t := &topic{name: cfg.TopicName()}
	var err error
	switch inUse := topicsOf(existing); {
	case isTopicARN(cfg.Topic):
		t.arn = cfg.Topic
		err = c.checkTopic(ctx, t.arn)
	case cfg.Topic == "" && len(inUse) > 0 && topicName(inUse[0]) != t.name:
		t.name, t.arn = topicName(inUse[0]), inUse[0]
		err = c.checkTopic(ctx, t.arn)
	default:
		t.arn, err = c.findTopic(ctx, t.name)
	}
	if err != nil {
		return nil, err
	}
	if t.arn != "" {
		p.Keep("topic", t.name)
		return t, nil
	}
	p.Add(Change{Action: plan.Create, Resource: "topic", Name: t.name}, func(ctx context.Context) error {
		out, err := c.sns.CreateTopic(ctx, &sns.CreateTopicInput{Name: &t.name, Tags: []snstypes.Tag{ownerTag}})
		if err == nil {
			t.arn = aws.ToString(out.TopicArn)
		}
		return err
	})
	return t, nil
}

// topicsOf lists the topics that the alarms notify, each once.
func topicsOf(existing map[Kind]types.MetricAlarm) []string {
	var topics []string
	for _, kind := range kinds {
		for _, action := range existing[kind].AlarmActions {
			if isTopicARN(action) && !slices.Contains(topics, action) {
				topics = append(topics, action)
			}
		}
	}
	return topics
}

// checkTopic does what CloudWatch does not: it takes any ARN as an action.
func (c *Client) checkTopic(ctx context.Context, topicARN string) error {
	if parsed, _ := arn.Parse(topicARN); parsed.Region != c.region {
		return plan.Refuse("topic %s is not in %s, and an alarm can notify only its own Region; choose another topic", topicARN, c.region)
	}
	_, err := c.sns.GetTopicAttributes(ctx, &sns.GetTopicAttributesInput{TopicArn: &topicARN})
	if isMissingTopic(err) {
		return plan.Refuse("topic %s does not exist; give a topic's name instead of its ARN to have it created", topicARN)
	}
	// Another account's topic may take alarms without letting us read it.
	if err != nil && !awserr.IsAccessDenied(err) {
		return fmt.Errorf("read topic %s: %w", topicARN, err)
	}
	return nil
}

func isMissingTopic(err error) bool {
	_, missing := errors.AsType[*snstypes.NotFoundException](err)
	_, untaggable := errors.AsType[*snstypes.ResourceNotFoundException](err)
	return missing || untaggable
}

// findTopic returns the ARN of the named topic, or nothing if there is none.
func (c *Client) findTopic(ctx context.Context, name string) (string, error) {
	for pages := sns.NewListTopicsPaginator(c.sns, &sns.ListTopicsInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return "", fmt.Errorf("look for topic %s: %w", name, err)
		}
		for _, t := range page.Topics {
			if topicName(aws.ToString(t.TopicArn)) == name {
				return *t.TopicArn, nil
			}
		}
	}
	return "", nil
}

func (c *Client) ownsTopic(ctx context.Context, topicARN string) (bool, error) {
	out, err := c.sns.ListTagsForResource(ctx, &sns.ListTagsForResourceInput{ResourceArn: &topicARN})
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(out.Tags, func(tag snstypes.Tag) bool {
		return aws.ToString(tag.Key) == *ownerTag.Key && aws.ToString(tag.Value) == *ownerTag.Value
	}), nil
}
