package provision

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/sqsward/sqsward/alarms"
)

// Policies are the IAM policies of the three roles that run sqsward.
type Policies struct {
	Worker   Policy `json:"worker,omitzero"` // work; absent if there is no queue to consume
	Operator Policy `json:"operator"`        // send, status, dlq, redrive, doctor, notify test, alarms status and test
	Setup    Policy `json:"setup"`           // setup, alarms apply and delete

	// Parts has, by role, a policy that is too large for IAM cut into several. See Fit.
	Parts map[string][]Policy `json:"parts,omitempty"`
}

// Policy is an IAM policy document.
type Policy struct {
	Version   string
	Statement []Statement
}

// Statement allows some actions on some resources.
type Statement struct {
	Sid       string
	Effect    string
	Action    []string
	Resource  []string
	Condition map[string]map[string][]string `json:",omitempty"`
}

// Features are the optional things that a configuration turns on.
type Features struct {
	Account          string // of the roles, their table and their tasks; by default the first queue's
	Table            string
	TableRegion      string   // by default that of the first queue
	Buckets          []string // that S3 pointers may name
	NotifyTopics     []string // ARNs
	MetricsNamespace string   // for PutMetricData
	TaskProtection   bool
}

// IAM returns policies that allow what sqsward does to these queues, and no more.
func IAM(queues []Footprint, features Features) Policies {
	const version = "2012-10-17"
	p := Policies{Worker: Policy{Version: version}, Operator: Policy{Version: version}, Setup: Policy{Version: version}}
	for _, q := range queues {
		p.allowQueues(q)
		p.allowAlarms(q)
		p.allowKeys(q)
	}
	home := queues[0]
	home.source.Account = cmp.Or(features.Account, home.source.Account)
	// Discovery reads every queue's settings and counts, but no message.
	p.Operator.allow("ListQueues", "sqs:ListQueues", "*")
	p.Operator.allow("FindQueues", "sqs:GetQueueUrl GetQueueAttributes ListDeadLetterSourceQueues", home.arn("sqs", "*"))
	p.allowFeatures(home, features)
	if !slices.ContainsFunc(queues, func(q Footprint) bool { return q.source.Name != "" }) {
		p.Worker = Policy{}
	}
	return p
}

const (
	handleDeadLetters = "sqs:GetQueueUrl GetQueueAttributes ListDeadLetterSourceQueues ReceiveMessage ChangeMessageVisibility DeleteMessage SendMessage"
	redriveActions    = "sqs:StartMessageMoveTask ListMessageMoveTasks CancelMessageMoveTask"
)

func (p *Policies) allowQueues(q Footprint) {
	source, dlq := q.arn("sqs", q.source.Name), q.arn("sqs", q.dlq)
	if q.source.Name == "" {
		p.Operator.allow("HandleDeadLetters", handleDeadLetters, dlq)
		p.Operator.allow("Redrive", redriveActions, dlq)
		p.Setup.allow("ReadDeadLetterQueues", "sqs:GetQueueUrl GetQueueAttributes ListDeadLetterSourceQueues", dlq)
		return
	}
	p.Worker.allow("Consume", "sqs:GetQueueUrl GetQueueAttributes ReceiveMessage ChangeMessageVisibility DeleteMessage", source)
	p.Worker.allow("Renew", "sqs:SendMessage", source)

	// The dead letters of a shared DLQ each go home to their own source.
	homes := []string{source}
	for _, sharer := range q.sharers {
		homes = append(homes, q.arn("sqs", sharer))
	}
	p.Operator.allow("SendToSources", "sqs:GetQueueUrl GetQueueAttributes SendMessage", homes...)
	p.Operator.allow("HandleDeadLetters", handleDeadLetters, dlq)
	p.Operator.allow("Redrive", redriveActions, dlq)

	p.Setup.allow("ManageQueues", "sqs:GetQueueUrl GetQueueAttributes ListDeadLetterSourceQueues CreateQueue SetQueueAttributes", source, dlq)
	p.Setup.allow("ReadSharingQueues", "sqs:GetQueueAttributes", homes[1:]...)
}

func (p *Policies) allowAlarms(q Footprint) {
	// Doctor and delete look through all alarms, which IAM cannot narrow.
	p.Operator.allow("FindAlarms", "cloudwatch:DescribeAlarms", "*")
	p.Operator.allow("FindMuteRules", "cloudwatch:ListAlarmMuteRules", "*")
	p.Operator.allow("ReadSMSSandbox", "sns:GetSMSSandboxAccountStatus ListSMSSandboxPhoneNumbers", "*")
	if q.alarms == nil {
		return
	}
	var names []string
	for _, alarm := range alarms.Recommended(*q.alarms, q.source.Region) {
		names = append(names, q.arn("cloudwatch", "alarm:"+*alarm.AlarmName))
	}
	slices.Sort(names)
	topic := q.alarms.Topic
	if !arn.IsARN(topic) {
		topic = q.arn("sns", q.alarms.TopicName())
		p.Setup.allow("ManageTopics", "sns:CreateTopic TagResource DeleteTopic", topic)
	}
	p.Operator.allow("TestAlarms", "cloudwatch:SetAlarmState DescribeAlarmHistory", names...)
	p.Operator.allow("ReadTopics", "sns:GetTopicAttributes ListSubscriptionsByTopic", topic)

	p.Setup.allow("FindAlarms", "cloudwatch:DescribeAlarms", "*")
	p.Setup.allow("ManageAlarms", "cloudwatch:PutMetricAlarm DeleteAlarms", names...)
	p.Setup.allow("FindTopics", "sns:ListTopics", "*")
	p.Setup.allow("UseTopics", "sns:GetTopicAttributes ListTagsForResource ListSubscriptionsByTopic Subscribe", topic)
	if !q.alarms.NoDashboard {
		name, _ := alarms.Dashboard(*q.alarms, q.source.Region)
		global := q
		global.source.Region = ""
		p.Setup.allow("ManageDashboards", "cloudwatch:GetDashboard PutDashboard DeleteDashboards", global.arn("cloudwatch", "dashboard/"+name))
	}
}

func (p *Policies) allowKeys(q Footprint) {
	p.Worker.allowKey("Use", "kms:Decrypt GenerateDataKey", q, q.sourceKey, true)
	p.Setup.allowKey("Find", "kms:DescribeKey", q, q.sourceKey, false)
	// A redrive sends under the source's key, and an import under the DLQ's.
	for _, key := range []string{q.sourceKey, q.dlqKey} {
		p.Operator.allowKey("Use", "kms:Decrypt GenerateDataKey", q, key, true)
		p.Operator.allowKey("Inspect", "kms:DescribeKey GetKeyPolicy", q, key, false)
	}
}

func (p *Policies) allowFeatures(home Footprint, f Features) {
	if f.Table != "" {
		at := home
		at.source.Region = cmp.Or(f.TableRegion, home.source.Region)
		table := at.arn("dynamodb", "table/"+f.Table)
		p.Worker.allow("UseStore", "dynamodb:GetItem PutItem", table)
		p.Operator.allow("UseStore", "dynamodb:GetItem BatchGetItem PutItem Scan", table) // an import restores failure records, and erase searches them
		p.Setup.allow("ManageStore", "dynamodb:DescribeTable CreateTable DescribeTimeToLive UpdateTimeToLive", table)
	}
	for _, bucket := range f.Buckets {
		p.Worker.allow("FetchBodies", "s3:GetObject", "arn:"+home.source.Partition+":s3:::"+bucket+"/*")
		// Without it S3 answers 403 for a payload that has expired, which looks like an outage.
		p.Worker.allow("SeeMissingBodies", "s3:ListBucket", "arn:"+home.source.Partition+":s3:::"+bucket)
	}
	for _, topic := range f.NotifyTopics {
		p.Worker.allow("Notify", "sns:Publish", topic)
		p.Operator.allow("TestNotifications", "sns:Publish", topic)
	}
	if f.MetricsNamespace != "" {
		p.Worker.allow("PublishMetrics", "cloudwatch:PutMetricData", "*").when("StringEquals", "cloudwatch:namespace", f.MetricsNamespace)
	}
	if f.TaskProtection {
		p.Worker.allow("ProtectTask", "ecs:GetTaskProtection UpdateTaskProtection", home.arn("ecs", "task/*"))
	}
}

// AllowInvoking lets the operator replay dead letters to these Lambda functions.
func (p *Policies) AllowInvoking(functionARNs ...string) {
	p.Operator.allow("ReplayToFunctions", "lambda:InvokeFunction", functionARNs...)
}

// allow adds resources to the statement with that Sid. The actions are one
// service's, which only the first names. With no resources it returns nil.
func (p *Policy) allow(sid, actions string, resources ...string) *Statement {
	if len(resources) == 0 {
		return nil
	}
	i := slices.IndexFunc(p.Statement, func(s Statement) bool { return s.Sid == sid })
	if i < 0 {
		statement := Statement{Sid: sid, Effect: "Allow"}
		service, names, _ := strings.Cut(actions, ":")
		for name := range strings.FieldsSeq(names) {
			statement.Action = append(statement.Action, service+":"+name)
		}
		i, p.Statement = len(p.Statement), append(p.Statement, statement)
	}
	p.Statement[i].Resource = union(p.Statement[i].Resource, resources...)
	return &p.Statement[i]
}

// allowKey knows that a policy cannot name a key by its alias, except in a condition.
func (p *Policy) allowKey(verb, actions string, q Footprint, key string, throughSQS bool) {
	where, name := q, key
	if parsed, err := arn.Parse(key); err == nil {
		where.source.Region, where.source.Account, name = parsed.Region, parsed.AccountID, strings.TrimPrefix(parsed.Resource, "key/")
	}
	var statement *Statement
	switch {
	case key == "" || strings.HasPrefix(name, "alias/aws/"): // AWS's own key admits the whole account
		return
	case strings.HasPrefix(name, "alias/"):
		statement = p.allow(verb+"KeysByAlias", actions, where.arn("kms", "key/*"))
		statement.when("ForAnyValue:StringEquals", "kms:ResourceAliases", name)
	default:
		statement = p.allow(verb+"Keys", actions, where.arn("kms", "key/"+name))
	}
	if throughSQS {
		statement.when("StringLike", "kms:ViaService", "sqs."+q.source.Region+".amazonaws.com")
	}
}

func (s *Statement) when(operator, key, value string) {
	if s.Condition == nil {
		s.Condition = map[string]map[string][]string{}
	}
	s.Condition[operator] = map[string][]string{key: union(s.Condition[operator][key], value)}
}

func union(list []string, more ...string) []string {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
