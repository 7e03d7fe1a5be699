package alarms

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/sqsward/sqsward/internal/setup/plan"
)

// ownerMark ends the description of every alarm that Apply made. An alarm of
// the same name without it, as from a CloudFormation stack, is never touched.
const ownerMark = " Managed by sqsward alarms apply."

const notOurs = "not made by sqsward alarms apply, so left alone"

func owned(alarm types.MetricAlarm) bool {
	return strings.HasSuffix(aws.ToString(alarm.AlarmDescription), ownerMark)
}

// Apply makes or fixes the topic, its subscriptions, the alarms and the
// dashboard. Applying twice changes nothing, and a muted alarm stays muted.
// After a failure it returns the changes that were made.
func (c *Client) Apply(ctx context.Context, cfg Config) ([]Change, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	existing, err := c.describe(ctx, cfg)
	if err != nil {
		return nil, err
	}
	var p plan.Plan
	topic, err := c.planTopic(ctx, &p, cfg, existing)
	if err != nil {
		return nil, err
	}
	if err := c.planSubscriptions(ctx, &p, topic, cfg.Subscribers); err != nil {
		return nil, err
	}
	definitions := Definitions(cfg, c.region)
	for _, kind := range kinds {
		want, applies := definitions[kind]
		if !applies {
			continue
		}
		want.AlarmDescription = new(*want.AlarmDescription + ownerMark)
		have, exists := existing[kind]
		switch {
		case !exists:
			c.planCreate(&p, want, topic)
		case !owned(have):
			p.Keep("alarm", *want.AlarmName, notOurs)
		default:
			if kind == Behind && cfg.MaxAge == 0 {
				want.Threshold = have.Threshold
			}
			c.planUpdate(&p, want, have, topic, cfg.Topic != "")
		}
	}
	if !cfg.NoDashboard {
		if err := c.planDashboard(ctx, &p, cfg); err != nil {
			return nil, err
		}
	}
	return p.Run(ctx, cfg.DryRun)
}

func (c *Client) planCreate(p *plan.Plan, want *cloudwatch.PutMetricAlarmInput, topic *topic) {
	p.Add(Change{Action: plan.Create, Resource: "alarm", Name: *want.AlarmName}, func(ctx context.Context) error {
		want.ActionsEnabled = new(true)
		want.AlarmActions = []string{topic.arn}
		_, err := c.cloudWatch.PutMetricAlarm(ctx, want)
		return err
	})
}

// planUpdate carries over what people add to an alarm by hand, because
// PutMetricAlarm replaces the whole definition.
func (c *Client) planUpdate(p *plan.Plan, want *cloudwatch.PutMetricAlarmInput, have types.MetricAlarm, topic *topic, topicGiven bool) {
	want.ActionsEnabled = have.ActionsEnabled
	want.AlarmActions = have.AlarmActions
	want.OKActions = have.OKActions
	want.InsufficientDataActions = have.InsufficientDataActions

	details := differences(want, have)
	reroute := len(have.AlarmActions) == 0 || (topicGiven && !slices.Contains(have.AlarmActions, topic.arn))
	if reroute {
		details = append(details, "notifies "+topic.name)
	}
	if len(details) == 0 {
		p.Keep("alarm", *want.AlarmName)
		return
	}
	p.Add(Change{Action: plan.Update, Resource: "alarm", Name: *want.AlarmName, Details: details}, func(ctx context.Context) error {
		if reroute {
			want.AlarmActions = append(slices.DeleteFunc(want.AlarmActions, isTopicARN), topic.arn)
		}
		_, err := c.cloudWatch.PutMetricAlarm(ctx, want)
		return err
	})
}

func differences(want *cloudwatch.PutMetricAlarmInput, have types.MetricAlarm) []string {
	var details []string
	compare := func(what string, have, want any) {
		if have != want {
			details = append(details, fmt.Sprintf("%s: %v → %v", what, have, want))
		}
	}
	compare("threshold", aws.ToFloat64(have.Threshold), aws.ToFloat64(want.Threshold))
	compare("comparison", have.ComparisonOperator, want.ComparisonOperator)
	compare("evaluation periods", aws.ToInt32(have.EvaluationPeriods), aws.ToInt32(want.EvaluationPeriods))
	compare("datapoints to alarm", aws.ToInt32(cmp.Or(have.DatapointsToAlarm, have.EvaluationPeriods)), aws.ToInt32(want.EvaluationPeriods))
	compare("missing data", aws.ToString(have.TreatMissingData), aws.ToString(want.TreatMissingData))
	compare("unit", have.Unit, want.Unit)
	if !reflect.DeepEqual(
		watched(have.Namespace, have.MetricName, have.Dimensions, have.Statistic, have.Period, have.Metrics),
		watched(want.Namespace, want.MetricName, want.Dimensions, want.Statistic, want.Period, want.Metrics)) {
		details = append(details, "metric")
	}
	if aws.ToString(have.AlarmDescription) != aws.ToString(want.AlarmDescription) {
		details = append(details, "description")
	}
	return details
}

// watched maps each query id to what it measures. Unlike the SDK's structs, it
// is the same whatever the order and whichever defaults the server filled in.
func watched(namespace, name *string, dimensions []types.Dimension, statistic types.Statistic, period *int32, queries []types.MetricDataQuery) map[string]string {
	if len(queries) == 0 {
		queries = []types.MetricDataQuery{{MetricStat: &types.MetricStat{
			Metric: &types.Metric{Namespace: namespace, MetricName: name, Dimensions: dimensions},
			Stat:   new(string(statistic)),
			Period: period,
		}}}
	}
	measures := map[string]string{}
	for _, query := range queries {
		text := aws.ToString(query.Expression)
		if stat := query.MetricStat; text == "" && stat != nil && stat.Metric != nil {
			text = fmt.Sprintln(aws.ToString(stat.Metric.Namespace), aws.ToString(stat.Metric.MetricName), aws.ToString(stat.Stat), aws.ToInt32(stat.Period))
			for _, dimension := range stat.Metric.Dimensions {
				text += fmt.Sprintln(aws.ToString(dimension.Name), aws.ToString(dimension.Value))
			}
		}
		measures[aws.ToString(query.Id)] = text
	}
	return measures
}
