package alarms

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/sqsward/sqsward/internal/aws/awsenv"
	"github.com/sqsward/sqsward/internal/aws/cwclient"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
	"github.com/sqsward/sqsward/internal/setup/plan"
)

const ownerMark = cwclient.OwnerMark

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
	caveats := c.readRetentions(ctx, &cfg)
	cfg.MaxAge = cmp.Or(cfg.MaxAge, time.Duration(aws.ToFloat64(existing[Behind].Threshold)*float64(time.Second)))
	definitions := Recommended(cfg, c.region)
	for _, kind := range kinds {
		want, applies := definitions[kind]
		if !applies {
			continue
		}
		want.AlarmDescription = new(*want.AlarmDescription + ownerMark)
		have, exists := existing[kind]
		if exists && !owned(have) {
			p.Keep("alarm", *want.AlarmName, notOurs)
		} else {
			c.planAlarm(&p, want, have, topic, cfg.Topic != "")
		}
	}
	if !cfg.NoDashboard {
		if err := c.planDashboard(ctx, &p, cfg); err != nil {
			return nil, err
		}
	}
	changes, err := p.Run(ctx, cfg.DryRun)
	for i, change := range changes {
		if change.Resource == "alarm" && change.Name == cfg.alarmName(Expiring) {
			changes[i].Details = append(change.Details, caveats...)
		}
	}
	return changes, err
}

// planAlarm takes the zero alarm for one that does not exist. It carries over what
// people add to an alarm by hand, because PutMetricAlarm replaces the whole definition.
func (c *Client) planAlarm(p *plan.Plan, want *cloudwatch.PutMetricAlarmInput, have types.MetricAlarm, topic *topic, topicGiven bool) {
	want.ActionsEnabled = cmp.Or(have.ActionsEnabled, new(true))
	want.AlarmActions = have.AlarmActions
	want.OKActions = have.OKActions
	want.InsufficientDataActions = have.InsufficientDataActions

	change := Change{Action: plan.Update, Resource: "alarm", Name: *want.AlarmName, Details: differences(want, have)}
	reroute := len(have.AlarmActions) == 0 || (topicGiven && !slices.Contains(have.AlarmActions, topic.arn))
	switch {
	case have.AlarmName == nil:
		change.Action, change.Details = plan.Create, nil
	case reroute:
		change.Details = append(change.Details, "notifies "+topic.name)
	case len(change.Details) == 0:
		p.Keep("alarm", change.Name)
		return
	}
	p.Add(change, func(ctx context.Context) error {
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
	haveMeasures, havePeriod := cwclient.Measures(have)
	wantMeasures, wantPeriod := cwclient.Measures(cwclient.AsAlarm(want))
	compare("period", havePeriod, wantPeriod)
	if !maps.Equal(haveMeasures, wantMeasures) {
		details = append(details, "metric")
	}
	if aws.ToString(have.AlarmDescription) != aws.ToString(want.AlarmDescription) {
		details = append(details, "description")
	}
	return details
}

// readRetentions fills in the retentions that cfg leaves out, as an alarm that
// waits longer than SQS keeps a message cannot fire. A caller may have no rights
// on the queues, so one that cannot be read is a caveat and not an error. It is
// taken to have SQS's default, as an early warning does less harm than none.
func (c *Client) readRetentions(ctx context.Context, cfg *Config) (caveats []string) {
	read := func(queue string) time.Duration {
		info, err := queueinfo.Find(ctx, c.sqs, queueinfo.Address{Name: queue})
		if err != nil {
			caveats = append(caveats, fmt.Sprintf("assumes that %s keeps messages for %d days, and may fire too early or too late if that is wrong: %v", queue, defaultRetention/day, awsenv.Explain(err)))
			return defaultRetention
		}
		return info.Retention
	}
	if cfg.DLQRetention == 0 {
		cfg.DLQRetention = read(cfg.DLQ)
	}
	if cfg.QueueRetention == 0 && cfg.Queue != "" {
		for _, source := range append([]string{cfg.Queue}, cfg.SharedWith...) {
			cfg.QueueRetention = max(cfg.QueueRetention, read(source))
		}
	}
	return caveats
}
