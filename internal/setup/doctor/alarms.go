package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/sqsward/sqsward/internal/aws/cwclient"
	"github.com/sqsward/sqsward/internal/text/advice"
)

const (
	metricDepth = "ApproximateNumberOfMessagesVisible"
	metricAge   = "ApproximateAgeOfOldestMessage"
	metricSent  = "NumberOfMessagesSent"
)

// checkAlarms judges every alarm on the DLQ, whoever made it.
func (e *exam) checkAlarms(ctx context.Context) {
	if e.OtherAccount != "" {
		e.add(Finding{
			Check: "alarm", Severity: Unchecked,
			Summary: fmt.Sprintf("Could not check the alarms of %s, which is in account %s.", e.report.DLQ, e.OtherAccount),
			Reason:  "Its metrics go to that account, so an alarm that sqsward made in this one can never fire.",
			Fix:     "Run sqsward doctor with that account's profile.",
		})
		return
	}
	all, err := cwclient.Alarms(ctx, cwclient.New(e.aws))
	if err != nil {
		e.unchecked("alarm", "the alarms, their topics or their subscriptions", err)
		return
	}
	e.checkDefinitions(all)
	var seeing, blind []types.MetricAlarm
	for _, alarm := range all {
		switch {
		case len(cwclient.QueueMetrics(alarm)[e.report.DLQ]) == 0:
		case cwclient.SeesArrivals(alarm, e.report.DLQ):
			seeing = append(seeing, alarm)
		default:
			blind = append(blind, alarm)
		}
	}
	for _, alarm := range blind {
		e.reportBlindAlarm(alarm, len(seeing) == 0)
	}
	switch {
	case len(seeing) > 0:
		e.checkActions(ctx, seeing)
	case len(blind) == 0:
		e.add(Finding{
			Check: "alarm", Severity: Error,
			Summary: "No alarm watches " + e.report.DLQ + ".",
			Reason:  "Dead letters would expire without anyone being notified.",
			Fix:     e.run(advice.Subscribe),
		})
	}
}

func (e *exam) reportBlindAlarm(alarm types.MetricAlarm, alone bool) {
	metrics := cwclient.QueueMetrics(alarm)[e.report.DLQ]
	finding := Finding{
		Check: "alarm-metric", Severity: errorIf(alone),
		Summary: fmt.Sprintf("Alarm %s will not fire on a dead letter: it watches %s.", aws.ToString(alarm.AlarmName), strings.Join(metrics, " and ")),
		Reason:  "A message that SQS moves to a dead-letter queue shows only as a rise in " + metricDepth + " and " + metricAge + ".",
		Fix:     e.run(advice.ApplyAlarms),
	}
	// Beside an alarm that works, one on reads or deletes is presumably meant.
	if alone || slices.Contains(metrics, metricSent) {
		e.add(finding)
	}
}

func (e *exam) checkActions(ctx context.Context, seeing []types.MetricAlarm) {
	client, rules := cwclient.New(e.aws), make([][]cwclient.MuteRule, len(seeing))
	var unread error
	var heard []types.MetricAlarm
	var actions []string
	for i, alarm := range seeing {
		if unread == nil {
			rules[i], unread = cwclient.MuteRules(ctx, client, aws.ToString(alarm.AlarmName))
		}
		if !muted(alarm) && len(alarm.AlarmActions) > 0 {
			actions = append(actions, alarm.AlarmActions...)
			if !slices.ContainsFunc(rules[i], func(rule cwclient.MuteRule) bool { return rule.Active }) {
				heard = append(heard, alarm)
			}
		}
	}
	if unread != nil {
		e.unchecked("alarm-mute", "whether a mute rule covers the alarms", unread)
	}
	covered := slices.IndexFunc(heard, firesOnFirstMessage)
	for i, alarm := range seeing {
		essential := len(heard) == 0 || (covered < 0 && firesOnFirstMessage(alarm))
		if muted(alarm) || len(alarm.AlarmActions) == 0 {
			e.reportSilentAlarm(alarm, essential)
		}
		for _, rule := range rules[i] {
			e.reportMuteRule(alarm, rule, essential)
		}
	}
	switch {
	case covered >= 0:
		e.pass("alarm", "Alarm %s fires on the first dead letter.", aws.ToString(heard[covered].AlarmName))
	case !slices.ContainsFunc(seeing, firesOnFirstMessage):
		e.add(Finding{
			Check: "alarm", Severity: Warning,
			Summary: "No alarm is certain to fire on a single message in " + e.report.DLQ + ".",
			Reason:  "Its alarms depend on several messages, on their age or on a metric expression, so a single dead letter may go unnoticed.",
			Fix:     e.run(advice.ApplyAlarms),
		})
	}
	slices.Sort(actions)
	for _, action := range slices.Compact(actions) {
		e.checkTopic(ctx, action)
	}
}

func muted(alarm types.MetricAlarm) bool {
	return alarm.ActionsEnabled != nil && !*alarm.ActionsEnabled
}

func firesOnFirstMessage(alarm types.MetricAlarm) bool {
	threshold := aws.ToFloat64(alarm.Threshold)
	return aws.ToString(alarm.MetricName) == metricDepth &&
		(threshold < 1 || (threshold == 1 && alarm.ComparisonOperator == types.ComparisonOperatorGreaterThanOrEqualToThreshold))
}

func (e *exam) reportSilentAlarm(alarm types.MetricAlarm, essential bool) {
	name := aws.ToString(alarm.AlarmName)
	finding := Finding{
		Check: "alarm-action", Severity: errorIf(essential),
		Summary: fmt.Sprintf("Alarm %s has no action.", name),
		Reason:  "It changes state and tells nobody, unless a composite alarm or an EventBridge rule follows it.",
		Fix:     e.run(advice.Subscribe),
	}
	if muted(alarm) {
		finding.Summary = fmt.Sprintf("Alarm %s is muted.", name)
		finding.Fix = advice.EnableAlarm(name, e.aws.Region)
	}
	e.add(finding)
}

func (e *exam) reportMuteRule(alarm types.MetricAlarm, rule cwclient.MuteRule, essential bool) {
	name := aws.ToString(alarm.AlarmName)
	finding := Finding{
		Check: "alarm-mute", Severity: errorIf(essential),
		Summary: fmt.Sprintf("Mute rule %s silences alarm %s now.", rule.Name, name),
		Reason:  "While the rule is active the alarm changes state and tells nobody.",
		Fix:     "If that is not intended, take the alarm out of the rule in the CloudWatch console.",
	}
	if !rule.Active {
		finding.Severity, finding.Summary = Note, fmt.Sprintf("Mute rule %s will silence alarm %s on a schedule.", rule.Name, name)
	}
	e.add(finding)
}

// errorIf makes a fault an error if it leaves nobody notified, and otherwise a warning.
func errorIf(unheard bool) Severity {
	if unheard {
		return Error
	}
	return Warning
}
