package doctor

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/sqsward/sqsward/internal/aws/cwclient"
)

// readMuteRules gives each alarm's rules, by its position.
func (e *exam) readMuteRules(ctx context.Context, alarms []types.MetricAlarm) [][]cwclient.MuteRule {
	client := cwclient.New(e.aws)
	rules := make([][]cwclient.MuteRule, len(alarms))
	for i, alarm := range alarms {
		var err error
		rules[i], err = cwclient.MuteRules(ctx, client, aws.ToString(alarm.AlarmName))
		if err != nil {
			e.unchecked("alarm-mute", "whether a mute rule covers the alarms", err)
			break
		}
	}
	return rules
}

func (e *exam) reportMuteRule(alarm types.MetricAlarm, rule cwclient.MuteRule, essential bool) {
	name := aws.ToString(alarm.AlarmName)
	finding := Finding{
		Check: "alarm-mute", Severity: Warning,
		Summary: fmt.Sprintf("Mute rule %s silences alarm %s now.", rule.Name, name),
		Reason:  "While the rule is active the alarm changes state and tells nobody.",
		Fix:     "If that is not intended, take the alarm out of the rule in the CloudWatch console.",
	}
	switch {
	case !rule.Active:
		finding.Severity, finding.Summary = Note, fmt.Sprintf("Mute rule %s will silence alarm %s on a schedule.", rule.Name, name)
	case essential:
		finding.Severity = Error
	}
	e.add(finding)
}
