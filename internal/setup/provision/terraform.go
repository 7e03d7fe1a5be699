package provision

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
)

// tfHeader only states the versions, because Terraform allows a module one required_providers block.
const tfHeader = `# SQS queues with dead-letter queues and alarms, written by sqsward setup.
# They need Terraform 1.4 or later, and this in the module's required_providers:
#   aws = { source = "hashicorp/aws", version = ">= 6.8.0" }
`

// Terraform writes resources for what Apply would make in an empty account. They
// use the AWS provider of the module that they are put in.
func Terraform(w io.Writer, stack Stack) error {
	b, err := stack.blueprint()
	if err != nil {
		return err
	}
	var blocks []*block
	resource := func(kind, id string) *block {
		blocks = append(blocks, &block{header: fmt.Sprintf("resource %q %q", kind, id)})
		return blocks[len(blocks)-1]
	}
	if len(b.queues) == 0 && b.watched != "" {
		blocks = append(blocks, (&block{header: `data "aws_sqs_queue" "sqsward_watched"`}).set("name", b.watched))
	}
	for _, q := range b.queues {
		tfQueue(resource("aws_sqs_queue", q.id), q)
		if q.listsSources() {
			b.tfAllowPolicy(resource("aws_sqs_queue_redrive_allow_policy", q.id), q)
		}
	}
	for _, topic := range b.topics {
		if topic.arn == "" {
			resource("aws_sns_topic", topic.id).set("name", topic.name)
		}
	}
	for _, s := range b.subscriptions {
		var endpoint any = s.endpoint
		if s.secret() {
			variable := &block{header: fmt.Sprintf("variable %q", s.id+"_url")}
			blocks = append(blocks, variable.set("type", expression("string")).set("sensitive", true).set("description", s.inputDescription()))
			endpoint = expression("var." + s.id + "_url")
		}
		resource("aws_sns_topic_subscription", s.id).set("topic_arn", tfTopic(s.topic)).set("protocol", s.protocol).set("endpoint", endpoint)
	}
	for _, alarm := range b.alarms {
		b.tfAlarm(resource("aws_cloudwatch_metric_alarm", alarm.id), alarm)
	}
	for _, d := range b.dashboards {
		resource("aws_cloudwatch_dashboard", d.id).
			set("dashboard_name", b.tfRegional(d.name)).
			set("dashboard_body", b.tfRegional(d.body))
	}
	if b.table != "" {
		table := resource("aws_dynamodb_table", "store_table").set("name", b.table).set("billing_mode", "PAY_PER_REQUEST").set("hash_key", tableKey).
			set("deletion_protection_enabled", true)
		table.nest("attribute").set("name", tableKey).set("type", "S")
		table.nest("ttl").set("attribute_name", tableExpiry).set("enabled", true)
		protect(table)
	}
	if len(b.queues) > 0 {
		blocks = append(blocks, b.tfGuard())
	}

	text := tfHeader
	for _, each := range blocks {
		text += "\n" + each.format("")
	}
	_, err = io.WriteString(w, text)
	return err
}

func tfQueue(r *block, q *plannedQueue) {
	r.set("name", q.name)
	for _, name := range slices.Sorted(maps.Keys(q.attributes)) {
		r.set(attributeNames[name].terraform, typed(name, q.attributes[name]))
	}
	r.set("max_message_size", 1<<20) // SQS's default; the provider's is lower
	if q.dlq != nil {
		r.set("redrive_policy", expression(fmt.Sprintf("jsonencode({ deadLetterTargetArn = aws_sqs_queue.%s.arn, maxReceiveCount = %d })", q.dlq.id, q.maxReceives)))
	}
	protect(r)
}

func protect(r *block) { r.nest("lifecycle").set("prevent_destroy", true) }

// tfGuard has an instance for each queue. A queue's own prevent_destroy leaves with
// its block, as when it is renamed, but this block stays.
func (b *blueprint) tfGuard() *block {
	var names []string
	for _, q := range b.queues {
		names = append(names, literal(q.name))
	}
	guard := &block{header: "# Stops a plan that renames or drops a queue, which would delete its messages.\n" + `resource "terraform_data" "sqsward_queues"`}
	protect(guard.set("for_each", expression("toset(["+strings.Join(names, ", ")+"])")))
	return guard
}

func (b *blueprint) tfAllowPolicy(r *block, dlq *plannedQueue) {
	var arns []string
	for _, q := range b.queues {
		if q.dlq == dlq {
			arns = append(arns, "aws_sqs_queue."+q.id+".arn")
		}
	}
	r.set("queue_url", expression("aws_sqs_queue."+dlq.id+".id"))
	r.set("redrive_allow_policy", expression(`jsonencode({ redrivePermission = "byQueue", sourceQueueArns = [`+strings.Join(arns, ", ")+`] })`))
}

// tfRegional takes the Region from a queue's ARN, as the attribute of the
// aws_region data source differs between provider versions.
func (b *blueprint) tfRegional(text string) expression {
	queue := "data.aws_sqs_queue.sqsward_watched"
	if len(b.queues) > 0 {
		queue = "aws_sqs_queue." + b.queues[0].id
	}
	return expression(strings.ReplaceAll(literal(text), regionMark, `${split(":", `+queue+`.arn)[3]}`))
}

func (b *blueprint) tfAlarm(r *block, a plannedAlarm) {
	r.set("alarm_name", *a.AlarmName).
		set("alarm_description", b.tfRegional(*a.AlarmDescription)).
		set("alarm_actions", "["+tfTopic(a.topic)+"]").
		set("comparison_operator", string(a.ComparisonOperator)).
		set("threshold", int(*a.Threshold)).
		set("evaluation_periods", *a.EvaluationPeriods).
		set("treat_missing_data", *a.TreatMissingData)
	if len(a.Metrics) == 0 {
		tfMetric(r, types.Metric{Namespace: a.Namespace, MetricName: a.MetricName, Dimensions: a.Dimensions}, *a.Period).set("statistic", string(a.Statistic))
	}
	for _, m := range a.Metrics {
		query := r.nest("metric_query").set("id", *m.Id).set("return_data", *m.ReturnData)
		if m.Label != nil {
			query.set("label", *m.Label)
		}
		if stat := m.MetricStat; stat != nil {
			tfMetric(query.nest("metric"), *stat.Metric, *stat.Period).set("stat", *stat.Stat)
		} else {
			query.set("expression", *m.Expression)
		}
	}
}

func tfMetric(r *block, metric types.Metric, period int32) *block {
	var dimensions []string
	for _, d := range metric.Dimensions {
		dimensions = append(dimensions, *d.Name+" = "+literal(*d.Value))
	}
	return r.set("namespace", *metric.Namespace).set("metric_name", *metric.MetricName).
		set("dimensions", expression("{ "+strings.Join(dimensions, ", ")+" }")).set("period", period)
}

func tfTopic(topic *plannedTopic) expression {
	if topic.arn != "" {
		return expression(literal(topic.arn))
	}
	return expression("aws_sns_topic." + topic.id + ".arn")
}

// block is a block of HCL, which formats itself as terraform fmt would.
type block struct {
	header    string
	arguments [][2]string
	nested    []*block
}

// expression is HCL source, where a string is text.
type expression string

var templateMarks = strings.NewReplacer("${", "$${", "%{", "%%{")

func literal(value any) string {
	if text, ok := value.(string); ok {
		return templateMarks.Replace(strconv.Quote(text))
	}
	return fmt.Sprint(value)
}

func (b *block) set(name string, value any) *block {
	b.arguments = append(b.arguments, [2]string{name, literal(value)})
	return b
}

func (b *block) nest(header string) *block {
	b.nested = append(b.nested, &block{header: header})
	return b.nested[len(b.nested)-1]
}

func (b *block) format(indent string) string {
	width := 0
	for _, argument := range b.arguments {
		width = max(width, len(argument[0]))
	}
	text := indent + b.header + " {\n"
	for _, argument := range b.arguments {
		text += fmt.Sprintf("%s  %-*s = %s\n", indent, width, argument[0], argument[1])
	}
	for _, nested := range b.nested {
		text += "\n" + nested.format(indent+"  ")
	}
	return text + indent + "}\n"
}
