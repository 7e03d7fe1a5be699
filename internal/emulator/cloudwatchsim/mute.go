package cloudwatchsim

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/sqsward/sqsward/internal/emulator/wire"
)

// MuteRule silences alarms while its status is ACTIVE. It has no schedule.
type MuteRule struct {
	Name   string
	Status types.AlarmMuteRuleStatus
	Alarms []string
}

// SetMuteRules replaces the account's mute rules.
func (s *Service) SetMuteRules(rules []MuteRule) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.muteRules = rules
}

func (s *Service) muted(alarm string) bool {
	return slices.ContainsFunc(s.muteRules, func(rule MuteRule) bool {
		return rule.Status == types.AlarmMuteRuleStatusActive && slices.Contains(rule.Alarms, alarm)
	})
}

func (s *Service) listMuteRules(region string, in *cloudwatch.ListAlarmMuteRulesInput) (object, *wire.Error) {
	found := []types.AlarmMuteRuleSummary{}
	for _, rule := range s.muteRules {
		if (in.AlarmName == nil || slices.Contains(rule.Alarms, *in.AlarmName)) && (len(in.Statuses) == 0 || slices.Contains(in.Statuses, rule.Status)) {
			found = append(found, types.AlarmMuteRuleSummary{AlarmMuteRuleArn: new(wire.ARN("cloudwatch", region, "alarm-mute-rule:"+rule.Name)), Status: rule.Status})
		}
	}
	return page("AlarmMuteRuleSummaries", in.MaxRecords, in.NextToken, found)
}
