package cloudwatchsim

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"

	"github.com/sqsward/sqsward/internal/emulator/wire"
)

// resourcesOf gives what IAM checks a call against.
func resourcesOf(input any, region string) []string {
	named := func(region, kind string, names ...string) (arns []string) {
		for _, name := range names {
			if name != "" {
				arns = append(arns, wire.ARN("cloudwatch", region, kind+name))
			}
		}
		return arns
	}
	var arns []string
	switch in := input.(type) {
	case *cloudwatch.PutMetricAlarmInput:
		arns = named(region, "alarm:", aws.ToString(in.AlarmName))
	case *cloudwatch.SetAlarmStateInput:
		arns = named(region, "alarm:", aws.ToString(in.AlarmName))
	case *cloudwatch.DescribeAlarmHistoryInput:
		arns = named(region, "alarm:", aws.ToString(in.AlarmName))
	case *cloudwatch.DescribeAlarmsInput:
		arns = named(region, "alarm:", in.AlarmNames...)
	case *cloudwatch.DeleteAlarmsInput:
		arns = named(region, "alarm:", in.AlarmNames...)
	case *cloudwatch.GetDashboardInput:
		arns = named("", "dashboard/", aws.ToString(in.DashboardName))
	case *cloudwatch.PutDashboardInput:
		arns = named("", "dashboard/", aws.ToString(in.DashboardName))
	case *cloudwatch.DeleteDashboardsInput:
		arns = named("", "dashboard/", in.DashboardNames...)
	case *cloudwatch.TagResourceInput:
		arns = []string{aws.ToString(in.ResourceARN)}
	case *cloudwatch.UntagResourceInput:
		arns = []string{aws.ToString(in.ResourceARN)}
	case *cloudwatch.ListTagsForResourceInput:
		arns = []string{aws.ToString(in.ResourceARN)}
	}
	if len(arns) == 0 {
		return []string{"*"}
	}
	return arns
}
