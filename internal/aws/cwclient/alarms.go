package cwclient

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
)

// Alarms lists every metric alarm in the Region. DescribeAlarmsForMetric would
// be cheaper, but misses alarms on metric math.
func Alarms(ctx context.Context, client *cloudwatch.Client) ([]types.MetricAlarm, error) {
	var all []types.MetricAlarm
	pages := cloudwatch.NewDescribeAlarmsPaginator(client, &cloudwatch.DescribeAlarmsInput{MaxRecords: new(int32(100))})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, page.MetricAlarms...)
	}
	return all, nil
}
