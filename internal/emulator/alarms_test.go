package emulator_test

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/internal/emulator"
)

const visibleMetric = "ApproximateNumberOfMessagesVisible"

func (w world) cloudWatch() *cloudwatch.Client { return cloudwatch.NewFromConfig(w.AWSConfig()) }
func (w world) sns() *sns.Client               { return sns.NewFromConfig(w.AWSConfig()) }

func (w world) topic(attributes map[string]string) string {
	return *must(w.sns().CreateTopic(w.t.Context(), &sns.CreateTopicInput{Name: new("pager"), Attributes: attributes})).TopicArn
}

func (w world) putAlarm(in *cloudwatch.PutMetricAlarmInput) error {
	defer time.Sleep(time.Second / 3) // CloudWatch takes three a second, and a retry waits at random
	return errOf(w.cloudWatch().PutMetricAlarm(w.t.Context(), in))
}

func (w world) alarm() types.MetricAlarm {
	return must(w.cloudWatch().DescribeAlarms(w.t.Context(), &cloudwatch.DescribeAlarmsInput{AlarmNames: []string{"a"}})).MetricAlarms[0]
}

// stateAfter waits until just after the next evaluations, and returns the alarm's state.
func (w world) stateAfter(minutes int) string {
	time.Sleep(time.Until(time.Now().Truncate(time.Minute).Add(time.Duration(minutes)*time.Minute + time.Second)))
	return string(w.alarm().StateValue)
}

func queueMetric(queue, name string) *types.Metric {
	return &types.Metric{Namespace: new("AWS/SQS"), MetricName: &name, Dimensions: []types.Dimension{{Name: new("QueueName"), Value: &queue}}}
}

func plainAlarm(m *types.Metric, actions ...string) *cloudwatch.PutMetricAlarmInput {
	return &cloudwatch.PutMetricAlarmInput{
		AlarmName: new("a"), Namespace: m.Namespace, MetricName: m.MetricName, Dimensions: m.Dimensions,
		Statistic: "Maximum", Period: aws.Int32(60), EvaluationPeriods: aws.Int32(1),
		ComparisonOperator: "GreaterThanThreshold", Threshold: new(0.0), AlarmActions: actions,
	}
}

func mathQueries(expression string, a, b *types.Metric) []types.MetricDataQuery {
	stat := func(id string, m *types.Metric) types.MetricDataQuery {
		return types.MetricDataQuery{Id: &id, ReturnData: new(false), MetricStat: &types.MetricStat{Metric: m, Period: aws.Int32(60), Stat: new("Maximum")}}
	}
	return []types.MetricDataQuery{stat("a", a), stat("b", b), {Id: new("e"), Expression: &expression}}
}

func mathAlarm(expression, queue string, actions ...string) *cloudwatch.PutMetricAlarmInput {
	in := plainAlarm(&types.Metric{}, actions...)
	in.Statistic, in.Period = "", nil
	in.Metrics = mathQueries(expression, queueMetric(queue, visibleMetric), queueMetric(queue, "ApproximateNumberOfMessagesNotVisible"))
	return in
}

func customMetric(name string) *types.Metric {
	return &types.Metric{Namespace: new("app"), MetricName: &name}
}

// putSeries puts one digit for each minute from start, and nothing for a dash.
func (w world) putSeries(name, digits string, start time.Time) {
	for i, digit := range digits {
		if digit != '-' {
			must(w.cloudWatch().PutMetricData(w.t.Context(), &cloudwatch.PutMetricDataInput{Namespace: new("app"), MetricData: []types.MetricDatum{
				{MetricName: &name, Value: new(float64(digit - '0')), Timestamp: new(start.Add(time.Duration(i) * time.Minute))},
			}}))
		}
	}
}

func TestAlarmNotifiesOnlyWhenItsStateChanges(t *testing.T) {
	simulate(t, emulator.Options{}, func(t *testing.T, w world) {
		q := w.Queue("orders", queueOptions{MaxReceives: 1})
		wantError(t, w.putAlarm(plainAlarm(queueMetric(q.DLQ.Name, visibleMetric), w.topic(nil))), "", "")
		equal(t, "new", w.alarm().StateValue, "INSUFFICIENT_DATA")
		equal(t, "empty", w.stateAfter(1), "OK")
		q.DeadLetterN(1)
		equal(t, "one dead letter", w.stateAfter(1), "ALARM")
		q.DeadLetterN(50)
		equal(t, "fifty more", w.stateAfter(5), "ALARM")
		equal(t, "notifications", len(w.Published()), 1)
		must(w.SQS.PurgeQueue(t.Context(), &sqs.PurgeQueueInput{QueueUrl: &q.DLQ.URL}))
		equal(t, "emptied", w.stateAfter(1), "OK")

		var note struct {
			AlarmName, OldStateValue, NewStateValue string
			Trigger                                 struct{ Dimensions []map[string]string }
		}
		wantError(t, json.Unmarshal([]byte(w.Published()[0].Message), &note), "", "")
		equal(t, "notification", note.AlarmName+" "+note.OldStateValue+" "+note.NewStateValue, "a OK ALARM")
		equal(t, "dimensions", note.Trigger.Dimensions, []map[string]string{{"name": "QueueName", "value": "orders-dlq"}})
	})
}

func TestGrowthAlarmFiresAgainAndIgnoresAReader(t *testing.T) {
	simulate(t, emulator.Options{}, func(t *testing.T, w world) {
		q := w.Queue("orders", queueOptions{MaxReceives: 1})
		wantError(t, w.putAlarm(mathAlarm("DIFF(a + b)", q.DLQ.Name, w.topic(nil))), "", "")
		equal(t, "quiet", w.stateAfter(2), "OK")
		for range 2 {
			q.DeadLetterN(3)
			equal(t, "growing", w.stateAfter(1), "ALARM")
			wantError(t, w.change(q.DLQ, w.receive(q.DLQ), 90), "", "")
			equal(t, "being read", w.stateAfter(3), "OK")
		}
		equal(t, "notifications", len(w.Published()), 2)
		equal(t, "expression read back", *w.alarm().Metrics[2].Expression, "DIFF(a + b)")
	})
}

func TestAlarmPeriodShortensTheMinute(t *testing.T) {
	simulate(t, emulator.Options{AlarmPeriod: time.Second}, func(t *testing.T, w world) {
		w.Queue("q", queueOptions{}).Send("a")
		wantError(t, w.putAlarm(plainAlarm(queueMetric("q", visibleMetric))), "", "")
		time.Sleep(1100 * time.Millisecond)
		equal(t, "state", w.alarm().StateValue, "ALARM")
	})
}

func TestIdleQueueStopsReportingAndWakesLate(t *testing.T) {
	simulate(t, emulator.Options{}, func(t *testing.T, w world) {
		q := w.Queue("q", queueOptions{})
		wantError(t, w.putAlarm(plainAlarm(queueMetric("q", visibleMetric))), "", "")
		equal(t, "within six hours", w.stateAfter(355), "OK")
		equal(t, "after six hours", w.stateAfter(10), "INSUFFICIENT_DATA")
		q.Send("a")
		equal(t, "waking", w.stateAfter(14), "INSUFFICIENT_DATA")
		equal(t, "awake", w.stateAfter(1), "ALARM")
	})
}

// Each row is the last five minutes, oldest first: 1 breaches, 0 does not, a dash is missing.
func TestMissingDataRules(t *testing.T) {
	treatments := []string{"missing", "ignore", "breaching", "notBreaching"}
	const unchanged = "INSUFFICIENT_DATA"
	for _, c := range []struct {
		points string
		needed int32
		want   [4]string
	}{
		{"0-1-1", 3, [4]string{"OK", "OK", "OK", "OK"}},
		{"0----", 3, [4]string{"OK", "OK", "OK", "OK"}},
		{"-----", 3, [4]string{"INSUFFICIENT_DATA", unchanged, "ALARM", "OK"}},
		{"011-1", 3, [4]string{"ALARM", "ALARM", "ALARM", "ALARM"}},
		{"--1--", 3, [4]string{"ALARM", unchanged, "ALARM", "OK"}},
		{"0-1-1", 2, [4]string{"ALARM", "ALARM", "ALARM", "ALARM"}},
		{"0-1--", 2, [4]string{"OK", "OK", "ALARM", "OK"}},
	} {
		for i, treatment := range treatments {
			simulate(t, emulator.Options{}, func(t *testing.T, w world) {
				w.putSeries("m", c.points, time.Now().Add(-4*time.Minute))
				in := plainAlarm(customMetric("m"))
				in.EvaluationPeriods, in.DatapointsToAlarm, in.TreatMissingData = aws.Int32(3), &c.needed, &treatment
				wantError(t, w.putAlarm(in), "", "")
				equal(t, c.points+" "+treatment, w.stateAfter(1), c.want[i])
			})
		}
	}
}

func TestMetricMath(t *testing.T) {
	simulate(t, emulator.Options{}, func(t *testing.T, w world) {
		start := time.Now().Add(-4 * time.Minute)
		w.putSeries("a", "14-7", start)
		w.putSeries("b", "2--0", start)
		for expression, want := range map[string][]float64{
			"a + b":           {3, 4, 7},
			"-(a - 1) * 2":    {0, -6, -12},
			"a / b":           {0.5},
			"DIFF(a)":         {3, 3},
			"RATE(a) * 60":    {3, 1.5},
			"FILL(a, 0)":      {1, 4, 0, 7},
			"FILL(a, REPEAT)": {1, 4, 4, 7},
		} {
			out := must(w.cloudWatch().GetMetricData(t.Context(), &cloudwatch.GetMetricDataInput{
				StartTime: &start, EndTime: new(time.Now()), ScanBy: "TimestampAscending",
				MetricDataQueries: mathQueries(expression, customMetric("a"), customMetric("b")),
			}))
			equal(t, expression, out.MetricDataResults[0].Values, want)
		}
	})
}

func TestQueueMetrics(t *testing.T) {
	simulate(t, emulator.Options{}, func(t *testing.T, w world) {
		start := time.Now()
		q := w.Queue("q", queueOptions{MaxReceives: 1})
		poison := w.Queue("poison", queueOptions{})
		q.Send("good", "bad")
		poison.Send("a")
		wantError(t, w.delete(q, w.receive(q)), "", "")
		w.receive(q)
		for range 3 {
			wantError(t, w.change(poison, w.receive(poison), 0), "", "")
		}
		time.Sleep(40 * time.Second)
		w.poll(q, 1, 0)
		time.Sleep(30 * time.Second)
		for metric, want := range map[string]float64{
			"q NumberOfMessagesSent": 2, "q NumberOfMessagesReceived": 2, "q NumberOfMessagesDeleted": 1, "q NumberOfEmptyReceives": 1,
			"q-dlq NumberOfMessagesSent": 0, "q-dlq " + visibleMetric: 1, "q-dlq ApproximateAgeOfOldestMessage": 20,
			"poison ApproximateAgeOfOldestMessage": 0,
		} {
			queue, name, _ := strings.Cut(metric, " ")
			m := queueMetric(queue, name)
			points := must(w.cloudWatch().GetMetricStatistics(t.Context(), &cloudwatch.GetMetricStatisticsInput{
				Namespace: m.Namespace, MetricName: m.MetricName, Dimensions: m.Dimensions,
				StartTime: &start, EndTime: new(time.Now()), Period: aws.Int32(60), Statistics: []types.Statistic{"Sum"},
			})).Datapoints
			equal(t, metric, []float64{float64(len(points)), *points[0].Sum}, []float64{1, want})
		}
	})
}

func TestWrongUnitLeavesAnAlarmWithoutData(t *testing.T) {
	simulate(t, emulator.Options{}, func(t *testing.T, w world) {
		w.Queue("q", queueOptions{}).Send("a")
		in := plainAlarm(queueMetric("q", visibleMetric))
		in.Unit = "Bytes"
		wantError(t, w.putAlarm(in), "", "")
		equal(t, "state", w.stateAfter(5), "INSUFFICIENT_DATA")
	})
}

func TestHistoryShowsWhetherAnActionGotThrough(t *testing.T) {
	policy := func(service string) map[string]string {
		return map[string]string{"Policy": `{"Statement":{"Effect":"Allow","Principal":{"Service":"` + service + `.amazonaws.com"},"Action":"sns:Publish"}}`}
	}
	for _, c := range []struct {
		attributes map[string]string
		summary    string
		published  int
	}{
		{nil, "Successfully executed action", 1},
		{map[string]string{"KmsMasterKeyId": "alias/ours"}, "Successfully executed action", 1},
		{map[string]string{"KmsMasterKeyId": "alias/aws/sns"}, "encryption key", 0},
		{policy("cloudwatch"), "Successfully executed action", 1},
		{policy("s3"), "not authorized", 0},
	} {
		simulate(t, emulator.Options{}, func(t *testing.T, w world) {
			w.Queue("q", queueOptions{})
			wantError(t, w.putAlarm(plainAlarm(queueMetric("q", visibleMetric), w.topic(c.attributes))), "", "")
			must(w.cloudWatch().SetAlarmState(t.Context(), &cloudwatch.SetAlarmStateInput{AlarmName: new("a"), StateValue: "ALARM", StateReason: new("test")}))
			items := must(w.cloudWatch().DescribeAlarmHistory(t.Context(), &cloudwatch.DescribeAlarmHistoryInput{AlarmName: new("a"), HistoryItemType: "Action"})).AlarmHistoryItems
			equal(t, *items[0].HistorySummary, strings.Contains(*items[0].HistorySummary, c.summary), true)
			equal(t, "published", len(w.Published()), c.published)
			equal(t, "state after the next evaluation", w.stateAfter(1), "OK")
		})
	}
}

func TestAlarmDefinitionsPastALimitAreRefused(t *testing.T) {
	type input = cloudwatch.PutMetricAlarmInput
	simulate(t, emulator.Options{}, func(t *testing.T, w world) {
		for text, spoil := range map[string]func(*input){
			"255 characters":       func(in *input) { in.AlarmName = new(strings.Repeat("a", 256)) },
			"1024 characters":      func(in *input) { in.AlarmDescription = new(strings.Repeat("a", 1025)) },
			"5 actions":            func(in *input) { in.OKActions = slices.Repeat([]string{"arn"}, 6) },
			"more than a day":      func(in *input) { in.EvaluationPeriods = aws.Int32(1441) },
			"DatapointsToAlarm":    func(in *input) { in.DatapointsToAlarm = aws.Int32(2) },
			"TreatMissingData":     func(in *input) { in.TreatMissingData = new("zero") },
			"together":             func(in *input) { in.Period = aws.Int32(60) },
			"Exactly one":          func(in *input) { in.Metrics[0].ReturnData = nil },
			"lower-case":           func(in *input) { in.Metrics[2].Id = new("E") },
			"multiple of 60":       func(in *input) { in.Metrics[0].MetricStat.Period = aws.Int32(45) },
			"same period":          func(in *input) { in.Metrics[0].MetricStat.Period = aws.Int32(120) },
			"unrecognized id":      func(in *input) { in.Metrics[2].Expression = new("a + c") },
			"depends on itself":    func(in *input) { in.Metrics[2].Expression = new("e + 1") },
			"emulator knows only ": func(in *input) { in.Metrics[2].Expression = new("STDDEV(a)") },
		} {
			in := mathAlarm("a", "q")
			spoil(in)
			wantError(t, w.putAlarm(in), "ValidationError", text)
		}
	})
}

func TestNamesAreTakenUpToTheirLongest(t *testing.T) {
	simulate(t, emulator.Options{}, func(t *testing.T, w world) {
		for _, c := range []struct {
			longest int
			code    string
			use     func(name string) error
		}{
			{256, "InvalidParameter", func(name string) error {
				return errOf(w.sns().CreateTopic(t.Context(), &sns.CreateTopicInput{Name: &name}))
			}},
			{255, "InvalidParameterValue", func(name string) error {
				return errOf(w.cloudWatch().PutDashboard(t.Context(), &cloudwatch.PutDashboardInput{DashboardName: &name, DashboardBody: new(`{"widgets":[]}`)}))
			}},
			{255, "ValidationError", func(id string) error {
				in := mathAlarm("a", "q")
				in.Metrics[2].Id = &id
				return w.putAlarm(in)
			}},
		} {
			wantError(t, c.use(strings.Repeat("n", c.longest)), "", "")
			wantError(t, c.use(strings.Repeat("n", c.longest+1)), c.code, "")
			wantError(t, c.use(""), c.code, "")
		}
	})
}

func TestUpdatingAnAlarmKeepsItsStateAndTags(t *testing.T) {
	simulate(t, emulator.Options{}, func(t *testing.T, w world) {
		cw, ctx, m := w.cloudWatch(), t.Context(), queueMetric("q", visibleMetric)
		w.Queue("q", queueOptions{}).Send("a")
		in := plainAlarm(m, "arn")
		in.Tags = []types.Tag{{Key: new("owner"), Value: new("first")}}
		wantError(t, w.putAlarm(in), "", "")
		w.stateAfter(1)
		in.AlarmActions, in.Tags[0].Value = nil, new("second")
		wantError(t, w.putAlarm(in), "", "")
		found := must(cw.DescribeAlarmsForMetric(ctx, &cloudwatch.DescribeAlarmsForMetricInput{Namespace: m.Namespace, MetricName: m.MetricName, Dimensions: m.Dimensions})).MetricAlarms[0]
		equal(t, "state", found.StateValue, "ALARM")
		equal(t, "actions", len(found.AlarmActions), 0)
		must(cw.TagResource(ctx, &cloudwatch.TagResourceInput{ResourceARN: found.AlarmArn, Tags: []types.Tag{{Key: new("team"), Value: new("ops")}}}))
		tags := must(cw.ListTagsForResource(ctx, &cloudwatch.ListTagsForResourceInput{ResourceARN: found.AlarmArn})).Tags
		equal(t, "tags", *tags[0].Value+" "+*tags[1].Value, "first ops")

		must(cw.DeleteAlarms(ctx, &cloudwatch.DeleteAlarmsInput{AlarmNames: []string{"a"}}))
		_, err := cw.SetAlarmState(ctx, &cloudwatch.SetAlarmStateInput{AlarmName: new("a"), StateValue: "OK", StateReason: new("test")})
		_, typed := errors.AsType[*types.ResourceNotFound](err)
		equal(t, "a deleted alarm is not found", typed, true)
	})
}

func TestDashboards(t *testing.T) {
	simulate(t, emulator.Options{}, func(t *testing.T, w world) {
		cw, ctx, name := w.cloudWatch(), t.Context(), new("orders")
		const body = `{"widgets":[{"type":"text","properties":{"markdown":"hi"}}]}`
		wantError(t, errOf(cw.PutDashboard(ctx, &cloudwatch.PutDashboardInput{DashboardName: name, DashboardBody: new("{}")})), "InvalidParameterInput", "")
		must(cw.PutDashboard(ctx, &cloudwatch.PutDashboardInput{DashboardName: name, DashboardBody: new(body)}))
		equal(t, "body", *must(cw.GetDashboard(ctx, &cloudwatch.GetDashboardInput{DashboardName: name})).DashboardBody, body)
		must(cw.DeleteDashboards(ctx, &cloudwatch.DeleteDashboardsInput{DashboardNames: []string{*name}}))
		_, typed := errors.AsType[*types.DashboardNotFoundError](errOf(cw.GetDashboard(ctx, &cloudwatch.GetDashboardInput{DashboardName: name})))
		equal(t, "a deleted dashboard is not found", typed, true)
	})
}

func TestPutMetricDataTakesAFullCompressedCallAndNoMore(t *testing.T) {
	simulate(t, emulator.Options{}, func(t *testing.T, w world) {
		put := func(n int, value float64) error {
			datum := types.MetricDatum{MetricName: new("failures"), Values: []float64{1, value}, Counts: []float64{2, 1}}
			return errOf(w.cloudWatch().PutMetricData(t.Context(), &cloudwatch.PutMetricDataInput{Namespace: new("app"), MetricData: slices.Repeat([]types.MetricDatum{datum}, n)}))
		}
		wantError(t, put(1000, 5), "", "")
		wantError(t, put(1001, 5), "InvalidParameterValue", "1000")
		wantError(t, put(1, math.NaN()), "InvalidParameterValue", "finite")
		data := w.MetricData()
		equal(t, "data, count, sum", []float64{float64(len(data)), data[0].Count, data[0].Sum}, []float64{1000, 3, 7})
	})
}
