package alarms

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
)

const (
	namespace      = "AWS/SQS"
	metricVisible  = "ApproximateNumberOfMessagesVisible"
	metricInFlight = "ApproximateNumberOfMessagesNotVisible"
	metricAge      = "ApproximateAgeOfOldestMessage"
	periodSeconds  = 60

	day           = 24 * time.Hour
	defaultMaxAge = 15 * time.Minute
	expiryWarning = 3 * day // outlasts a weekend
)

// Definitions returns the four alarms, without actions. The commands in their
// descriptions name the region, as the person who is paged may default to another.
func Definitions(cfg Config, region string) map[Kind]*cloudwatch.PutMetricAlarmInput {
	summary := command("dlq summary --dlq "+cfg.DLQ, region)
	redrive := cfg.wayBack("--dlq "+cfg.DLQ, region)
	export := command("dlq export --dlq "+cfg.DLQ+" --file dead-letters.jsonl", region)
	status := command("status --queue "+cfg.Queue, region)

	// NumberOfMessagesSent would be the wrong metric: it misses what SQS itself moves.
	notEmpty := cfg.watch(NotEmpty, cfg.DLQ, metricVisible, 0)
	notEmpty.AlarmDescription = new(fmt.Sprintf("%s holds dead letters. See why: %s. After the fix: %s.", cfg.DLQ, summary, redrive))

	// An alarm notifies only when it changes state, so NotEmpty is silent about
	// later arrivals. The product is positive only if the DLQ grew from above
	// zero, so the first dead letter alerts once. Messages in flight are counted,
	// or reading the DLQ would look like arrivals.
	growing := cfg.blank(Growing, 0)
	growing.AlarmDescription = new(fmt.Sprintf("More dead letters are arriving in %s. See why: %s.", cfg.DLQ, summary))
	growing.Metrics = []types.MetricDataQuery{
		metricQuery("visible", cfg.DLQ, metricVisible),
		metricQuery("hidden", cfg.DLQ, metricInFlight),
		{Id: new("depth"), Expression: new("visible + hidden"), ReturnData: new(false)},
		{Id: new("arrivals"), Expression: new("DIFF(depth) * (depth - DIFF(depth))"), ReturnData: new(true), Label: new("Growth times earlier depth")},
	}

	expiring := cfg.watch(Expiring, cfg.DLQ, metricAge, cfg.expiryThreshold().Seconds())
	expiring.AlarmDescription = new(fmt.Sprintf("SQS will soon delete dead letters in %s. Save them: %s. Or retry them: %s.", cfg.DLQ, export, redrive))

	behind := cfg.watch(Behind, cfg.Queue, metricAge, cmp.Or(cfg.MaxAge, defaultMaxAge).Seconds())
	behind.AlarmDescription = new(fmt.Sprintf("Messages wait too long in %s: its workers are stopped, paused by an outage, or too few. Look: %s.", cfg.Queue, status))
	behind.EvaluationPeriods = new(int32(3)) // rides out a deployment

	definitions := map[Kind]*cloudwatch.PutMetricAlarmInput{NotEmpty: notEmpty, Growing: growing, Expiring: expiring, Behind: behind}
	if cfg.Queue == "" {
		delete(definitions, Behind)
	}
	return definitions
}

func command(words, region string) string { return "sqsward " + words + " --region " + region }

// expiryThreshold allows for the time spent in the source: the age metric starts
// on arrival in the DLQ, but on a standard queue the retention clock does not.
func (c Config) expiryThreshold() time.Duration {
	retention := cmp.Or(c.DLQRetention, 14*day)
	safe := retention - expiryWarning
	if !strings.HasSuffix(c.DLQ, ".fifo") && (c.Queue != "" || c.QueueRetention > 0) {
		safe -= cmp.Or(c.QueueRetention, 4*day)
	}
	// Where no age is safe, firing on arrival would only repeat NotEmpty.
	return max(safe, retention/4).Round(time.Second)
}

func (c Config) blank(kind Kind, threshold float64) *cloudwatch.PutMetricAlarmInput {
	return &cloudwatch.PutMetricAlarmInput{
		AlarmName:          new(c.alarmName(kind)),
		ComparisonOperator: types.ComparisonOperatorGreaterThanThreshold,
		Threshold:          &threshold,
		EvaluationPeriods:  new(int32(1)),
		TreatMissingData:   new("notBreaching"), // an idle queue stops reporting
	}
}

func (c Config) watch(kind Kind, queue, metric string, threshold float64) *cloudwatch.PutMetricAlarmInput {
	alarm := c.blank(kind, threshold)
	alarm.Namespace = new(namespace)
	alarm.MetricName = &metric
	alarm.Dimensions = dimensions(queue)
	alarm.Statistic = types.StatisticMaximum
	alarm.Period = aws.Int32(periodSeconds)
	return alarm
}

func metricQuery(id, queue, metric string) types.MetricDataQuery {
	return types.MetricDataQuery{Id: &id, ReturnData: new(false), MetricStat: &types.MetricStat{
		Metric: &types.Metric{Namespace: new(namespace), MetricName: &metric, Dimensions: dimensions(queue)},
		Period: aws.Int32(periodSeconds),
		Stat:   new(string(types.StatisticMaximum)),
	}}
}

func dimensions(queue string) []types.Dimension {
	return []types.Dimension{{Name: new("QueueName"), Value: &queue}}
}
