package provision

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"

	"github.com/sqsward/sqsward/alarms"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/setup/plan"
	"github.com/sqsward/sqsward/internal/setup/subscription"
)

// regionMark stands for the Region in dashboards and descriptions until a template fills it in.
const regionMark = "@region@"

// blueprint is what Apply would make in an empty account, each shared resource
// once. An id is a resource's name within a template, in snake_case.
type blueprint struct {
	queues        []*plannedQueue
	topics        []*plannedTopic
	subscriptions []plannedSubscription
	alarms        []plannedAlarm
	dashboards    []plannedDashboard
	table         string
	watched       string // one of the dead-letter queues that have alarms
	ids           map[string]bool
}

type plannedQueue struct {
	queue
	id          string
	dlq         *plannedQueue // of a source
	maxReceives int
	sources     []string // of a DLQ
}

// listsSources is false for a source, and for a DLQ with more than SQS can list, which takes any queue.
func (q *plannedQueue) listsSources() bool {
	return len(q.sources) > 0 && len(q.sources) <= maxAllowedSources
}

type plannedTopic struct {
	id, name string
	arn      string // set if the topic is somebody else's to make
}

type plannedSubscription struct {
	id                 string
	topic              *plannedTopic
	protocol, endpoint string
}

// secret says that the endpoint must be a template's input, not part of its text.
func (s plannedSubscription) secret() bool { return strings.HasPrefix(s.protocol, "http") }

func (s plannedSubscription) inputDescription() string {
	endpoint, _ := url.Parse(s.endpoint) // validated with the layout
	return "The URL at " + endpoint.Hostname() + " that receives alarms."
}

type plannedAlarm struct {
	*cloudwatch.PutMetricAlarmInput
	id    string
	topic *plannedTopic
}

type plannedDashboard struct {
	id, name, body string
}

func (s Stack) blueprint() (*blueprint, error) {
	longest := map[string]time.Duration{}
	for _, spec := range s.Queues {
		dlq := spec.dlqName(nil)
		longest[dlq] = max(longest[dlq], cmp.Or(spec.Retention, defaultRetention))
	}
	topics, err := s.dlqTopics()
	if err != nil {
		return nil, err
	}
	b := &blueprint{table: s.Table, ids: map[string]bool{}}
	for _, spec := range s.Queues {
		l, err := spec.layout(found{sharersRetention: longest[spec.dlqName(nil)]})
		if err != nil {
			return nil, err
		}
		if err := b.addQueues(l); err != nil {
			return nil, err
		}
		if l.alarms != nil {
			b.watched = l.dlq.name
			l.alarms.Topic = cmp.Or(l.alarms.Topic, topics[l.dlq.name])
			b.addAlarms(*l.alarms)
		}
	}
	if len(b.ids) == 0 && b.table == "" {
		return nil, plan.Refuse("the template would be empty, as a queue in dlqs gets only alarms, and setup.alarms is off")
	}
	return b, nil
}

// dlqTopics gives, by a dead-letter queue's name, the topic that one of its sources names.
func (s Stack) dlqTopics() (map[string]string, error) {
	topics, namedBy := map[string]string{}, map[string]string{}
	for _, spec := range s.Queues {
		if spec.Alarms == nil || spec.Alarms.Topic == "" {
			continue
		}
		dlq, topic := spec.dlqName(nil), spec.Alarms.Topic
		if other, named := topics[dlq]; named && (alarms.Config{Topic: other}).TopicName() != spec.Alarms.TopicName() {
			return nil, TwoTopics(dlq, namedBy[dlq], cmp.Or(spec.Queue.Name, dlq), other, topic)
		}
		topics[dlq], namedBy[dlq] = topic, spec.Queue.Name
	}
	return topics, nil
}

// TwoTopics refuses two queues that name different topics for the alarms of the dead-letter queue that they share.
func TwoTopics(dlq, queue, otherQueue, topic, otherTopic string) error {
	return plan.Refuse("%s and %s share the dead-letter queue %s, whose alarms cannot notify both %s and %s: give them the same alarms.topic, or separate dead-letter queues",
		queue, otherQueue, dlq, topic, otherTopic)
}

func (b *blueprint) addQueues(l layout) error {
	if l.source.name == "" {
		return nil
	}
	dlq, err := b.addQueue(l.dlq, true)
	if err != nil {
		return err
	}
	dlq.sources = append(dlq.sources, l.source.name)
	source, err := b.addQueue(l.source, false)
	if err != nil {
		return err
	}
	source.dlq, source.maxReceives = dlq, l.maxReceives
	return nil
}

func (b *blueprint) addQueue(q queue, isDLQ bool) (*plannedQueue, error) {
	i := slices.IndexFunc(b.queues, func(p *plannedQueue) bool { return p.name == q.name })
	if i < 0 {
		b.queues = append(b.queues, &plannedQueue{queue: q, id: b.id(q.name, "queue")})
		return b.queues[len(b.queues)-1], nil
	}
	if b.queues[i].dlq != nil || !isDLQ {
		return nil, plan.RefuseWith(problem.EmitOneQueue, "%s would be made twice, as it is both a source queue and another's dead-letter queue, or is in two Regions", q.name)
	}
	return b.queues[i], nil
}

func (b *blueprint) addAlarms(cfg alarms.Config) {
	topic := b.addTopic(cfg)
	for _, endpoint := range cfg.Subscribers {
		if slices.ContainsFunc(b.subscriptions, func(s plannedSubscription) bool { return s.topic == topic && s.endpoint == endpoint }) {
			continue
		}
		protocol, _ := subscription.Protocol(endpoint) // validated with the layout
		b.subscriptions = append(b.subscriptions, plannedSubscription{b.id(topic.name, protocol+"_subscription"), topic, protocol, endpoint})
	}
	definitions := alarms.Recommended(cfg, regionMark)
	for _, kind := range slices.Sorted(maps.Keys(definitions)) {
		name := *definitions[kind].AlarmName
		if !slices.ContainsFunc(b.alarms, func(a plannedAlarm) bool { return *a.AlarmName == name }) {
			b.alarms = append(b.alarms, plannedAlarm{definitions[kind], b.id(name, "alarm"), topic})
		}
	}
	if !cfg.NoDashboard {
		name, body := alarms.Dashboard(cfg, regionMark)
		b.dashboards = append(b.dashboards, plannedDashboard{b.id(cmp.Or(cfg.Queue, cfg.DLQ), "dashboard"), name, body})
	}
}

func (b *blueprint) addTopic(cfg alarms.Config) *plannedTopic {
	topic := &plannedTopic{name: cfg.TopicName()}
	if arn.IsARN(cfg.Topic) {
		topic.arn = cfg.Topic
	}
	if i := slices.IndexFunc(b.topics, func(t *plannedTopic) bool { return t.name == topic.name && t.arn == topic.arn }); i >= 0 {
		return b.topics[i]
	}
	topic.id = b.id(topic.name, "topic")
	b.topics = append(b.topics, topic)
	return topic
}

var separators = regexp.MustCompile(`[^a-z0-9]+`)

// id is unique even without its underscores, which CloudFormation does not allow.
func (b *blueprint) id(name, kind string) string {
	stem := strings.Trim(separators.ReplaceAllString(strings.ToLower(strings.TrimPrefix(name, "sqsward-"))+"_"+kind, "_"), "_")
	if stem[0] <= '9' {
		stem = "q_" + stem
	}
	id := stem
	for n := 2; b.ids[pascalCase(id)]; n++ {
		id = stem + "_" + strconv.Itoa(n)
	}
	b.ids[pascalCase(id)] = true
	return id
}

func pascalCase(id string) string {
	var words strings.Builder
	for word := range strings.SplitSeq(id, "_") {
		words.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return words.String()
}

// typed turns an attribute into the number or boolean that templates expect.
func typed(attribute, value string) any {
	if attribute == attributeKMSKey {
		return value
	}
	if n, err := strconv.Atoi(value); err == nil {
		return n
	}
	return value == "true"
}
