package survey

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	"golang.org/x/sync/errgroup"

	"github.com/sqsward/sqsward/internal/aws/cwclient"
)

// Alarm is an alarm on one queue's metrics, whoever made it.
type Alarm struct {
	types.MetricAlarm
	// SeesArrivals means that messages which SQS moves to the queue can make it fire.
	SeesArrivals bool
	// Muted means that its actions are disabled, or that a mute rule covers it now.
	Muted bool
}

func (s *Survey) readAlarms(ctx context.Context, client *cloudwatch.Client) {
	all, err := cwclient.Alarms(ctx, client)
	all = slices.DeleteFunc(all, func(alarm types.MetricAlarm) bool { return len(cwclient.QueueMetrics(alarm)) == 0 })
	silenced, rulesErr := underMuteRules(ctx, client, all)
	s.Alarms, s.AlarmsErr, s.MuteRulesErr = map[string][]Alarm{}, err, rulesErr
	for i, alarm := range all {
		muted := silenced[i] || (alarm.ActionsEnabled != nil && !*alarm.ActionsEnabled)
		for queue := range cwclient.QueueMetrics(alarm) {
			s.Alarms[queue] = append(s.Alarms[queue], Alarm{alarm, cwclient.SeesArrivals(alarm, queue), muted})
		}
	}
}

// underMuteRules asks about each alarm only while some rule is active, which is rare.
func underMuteRules(ctx context.Context, client *cloudwatch.Client, alarms []types.MetricAlarm) ([]bool, error) {
	silenced := make([]bool, len(alarms))
	if len(alarms) == 0 {
		return silenced, nil
	}
	// A stand-in without mute rules may answer 500, and must not hold up the counts.
	active, err := client.ListAlarmMuteRules(ctx, &cloudwatch.ListAlarmMuteRulesInput{Statuses: []types.AlarmMuteRuleStatus{types.AlarmMuteRuleStatusActive}},
		func(o *cloudwatch.Options) { o.RetryMaxAttempts = 2 })
	if err != nil || (len(active.AlarmMuteRuleSummaries) == 0 && active.NextToken == nil) {
		return silenced, err
	}
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(Concurrency)
	for i, alarm := range alarms {
		calls.Go(func() error {
			rules, err := cwclient.MuteRules(ctx, client, aws.ToString(alarm.AlarmName))
			silenced[i] = slices.ContainsFunc(rules, func(rule cwclient.MuteRule) bool { return rule.Active })
			return err
		})
	}
	return silenced, calls.Wait()
}
