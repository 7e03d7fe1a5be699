// Package cwclient makes CloudWatch clients, and reads alarms and their mute rules.
package cwclient

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/schemas"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	"github.com/aws/smithy-go/transport/http/protocol/awsjson"
)

// New returns a client that speaks JSON, as the aws CLI does. Some stand-ins, such as
// moto, do not read the CBOR that the SDK would send.
func New(cfg aws.Config) *cloudwatch.Client {
	return cloudwatch.NewFromConfig(cfg, func(o *cloudwatch.Options) { o.Protocol = awsjson.New10(schemas.GraniteServiceVersion20100801) })
}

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
