package cwclient

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
)

// MuteRule silences an alarm whose actions are enabled.
type MuteRule struct {
	Name   string
	Active bool // now, and not only at some later time
}

// MuteRules lists the rules that cover an alarm and have not expired.
func MuteRules(ctx context.Context, client *cloudwatch.Client, alarm string) ([]MuteRule, error) {
	// Most accounts have no rule, and a look at many queues asks this only once.
	all, err := client.ListAlarmMuteRules(ctx, &cloudwatch.ListAlarmMuteRulesInput{})
	if err != nil || (len(all.AlarmMuteRuleSummaries) == 0 && all.NextToken == nil) {
		return nil, err
	}
	var rules []MuteRule
	for pages := cloudwatch.NewListAlarmMuteRulesPaginator(client, &cloudwatch.ListAlarmMuteRulesInput{AlarmName: &alarm}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, rule := range page.AlarmMuteRuleSummaries {
			name := aws.ToString(rule.AlarmMuteRuleArn)
			if _, last, found := strings.Cut(name, ":alarm-mute-rule:"); found {
				name = last
			}
			if rule.Status != types.AlarmMuteRuleStatusExpired {
				rules = append(rules, MuteRule{name, rule.Status == types.AlarmMuteRuleStatusActive})
			}
		}
	}
	return rules, nil
}
