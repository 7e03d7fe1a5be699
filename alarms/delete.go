package alarms

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	"github.com/aws/aws-sdk-go-v2/service/sns"

	"github.com/sqsward/sqsward/internal/aws/awserr"
	"github.com/sqsward/sqsward/internal/aws/cwclient"
	"github.com/sqsward/sqsward/internal/setup/plan"
)

// Delete removes what Apply made and nothing else still uses: alarms, the
// dashboard, and the topic with its subscriptions.
func (c *Client) Delete(ctx context.Context, cfg Config) ([]Change, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	existing, err := c.describe(ctx, cfg)
	if err != nil {
		return nil, err
	}
	remaining, err := cwclient.Alarms(ctx, c.cloudWatch)
	if err != nil {
		return nil, fmt.Errorf("read alarms: %w", err)
	}
	var p plan.Plan
	sharer := watchedSharer(cfg, remaining)
	for _, kind := range kinds {
		alarm, exists := existing[kind]
		name := cfg.alarmName(kind)
		switch {
		case !exists:
		case !owned(alarm):
			p.Keep("alarm", name, notOurs)
		case !kind.ofSource() && sharer != "":
			p.Keep("alarm", name, sharer+" shares the dead-letter queue")
		default:
			remaining = slices.DeleteFunc(remaining, func(a types.MetricAlarm) bool { return aws.ToString(a.AlarmName) == name })
			p.Add(Change{Action: plan.Delete, Resource: "alarm", Name: name}, plan.Call(c.cloudWatch.DeleteAlarms, &cloudwatch.DeleteAlarmsInput{AlarmNames: []string{name}}))
		}
	}
	if err := c.planDashboardDeletion(ctx, &p, cfg); err != nil {
		return nil, err
	}
	if err := c.planTopicDeletion(ctx, &p, cfg, topicsOf(existing), remaining); err != nil {
		return nil, err
	}
	return p.Run(ctx, cfg.DryRun)
}

// watchedSharer names another source of the DLQ that still has its alarms.
func watchedSharer(cfg Config, all []types.MetricAlarm) string {
	for _, queue := range cfg.SharedWith {
		name := Config{Queue: queue}.alarmName(Behind)
		if queue != cfg.Queue && slices.ContainsFunc(all, func(alarm types.MetricAlarm) bool { return aws.ToString(alarm.AlarmName) == name }) {
			return queue
		}
	}
	return ""
}

func (c *Client) planDashboardDeletion(ctx context.Context, p *plan.Plan, cfg Config) error {
	if cfg.NoDashboard {
		return nil
	}
	name, _ := Dashboard(cfg, c.region)
	body, err := c.readDashboard(ctx, name)
	switch {
	case err != nil || body == "":
		return err
	case !strings.Contains(body, ownerMark):
		p.Keep("dashboard", name, notOurs)
	default:
		p.Add(Change{Action: plan.Delete, Resource: "dashboard", Name: name}, plan.Call(c.cloudWatch.DeleteDashboards, &cloudwatch.DeleteDashboardsInput{DashboardNames: []string{name}}))
	}
	return nil
}

func (c *Client) planTopicDeletion(ctx context.Context, p *plan.Plan, cfg Config, topics []string, remaining []types.MetricAlarm) error {
	// Looking it up by name finishes a deletion that stopped after the alarms.
	named, err := c.findTopic(ctx, cfg.TopicName())
	if err != nil {
		return err
	}
	if named != "" && !slices.Contains(topics, named) {
		topics = append(topics, named)
	}
	for _, topicARN := range topics {
		name := topicName(topicARN)
		user := slices.IndexFunc(remaining, func(alarm types.MetricAlarm) bool {
			return slices.Contains(slices.Concat(alarm.AlarmActions, alarm.OKActions, alarm.InsufficientDataActions), topicARN)
		})
		if user >= 0 {
			p.Keep("topic", name, "alarm "+aws.ToString(remaining[user].AlarmName)+" notifies it")
			continue
		}
		ours, err := c.ownsTopic(ctx, topicARN)
		switch {
		case isMissingTopic(err):
		case err != nil && !awserr.IsAccessDenied(err):
			return fmt.Errorf("read tags of topic %s: %w", name, err)
		case !ours:
			p.Keep("topic", name, notOurs)
		default:
			p.Add(Change{Action: plan.Delete, Resource: "topic", Name: name, Details: []string{"with its subscriptions"}}, plan.Call(c.sns.DeleteTopic, &sns.DeleteTopicInput{TopicArn: &topicARN}))
		}
	}
	return nil
}
