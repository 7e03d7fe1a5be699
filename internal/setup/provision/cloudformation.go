package provision

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"strings"

	"go.yaml.in/yaml/v3"
)

type object = map[string]any

type cfnTemplate struct {
	Version     string                 `yaml:"AWSTemplateFormatVersion"`
	Description string                 `yaml:"Description"`
	Parameters  object                 `yaml:"Parameters,omitempty"`
	Resources   map[string]cfnResource `yaml:"Resources"`
	Outputs     object                 `yaml:"Outputs,omitempty"`
}

type cfnResource struct {
	Type       string `yaml:"Type"`
	OnDelete   string `yaml:"DeletionPolicy,omitempty"`
	OnReplace  string `yaml:"UpdateReplacePolicy,omitempty"`
	Properties object `yaml:"Properties"`
}

// CloudFormation writes a template for what Apply would make in an empty account.
func CloudFormation(w io.Writer, stack Stack) error {
	b, err := stack.blueprint()
	if err != nil {
		return err
	}
	t := cfnTemplate{
		Version: "2010-09-09", Description: "SQS queues with dead-letter queues and alarms, written by sqsward setup.",
		Parameters: object{}, Resources: map[string]cfnResource{}, Outputs: object{},
	}
	for _, q := range b.queues {
		t.addRetained(q.id, "AWS::SQS::Queue", cfnQueue(q))
		t.Outputs[pascalCase(q.id)+"Url"] = object{"Value": cfnRef(q.id)}
	}
	for _, topic := range b.topics {
		if topic.arn == "" {
			t.add(topic.id, "AWS::SNS::Topic", object{"TopicName": topic.name})
		}
	}
	for _, s := range b.subscriptions {
		var endpoint any = s.endpoint
		if s.secret() {
			t.Parameters[pascalCase(s.id+"_url")] = object{"Type": "String", "NoEcho": true, "Description": s.inputDescription()}
			endpoint = cfnRef(s.id + "_url")
		}
		t.add(s.id, "AWS::SNS::Subscription", object{"TopicArn": cfnTopic(s.topic), "Protocol": s.protocol, "Endpoint": endpoint})
	}
	for _, alarm := range b.alarms {
		t.add(alarm.id, "AWS::CloudWatch::Alarm", cfnAlarm(alarm))
	}
	for _, d := range b.dashboards {
		t.add(d.id, "AWS::CloudWatch::Dashboard", object{"DashboardName": cfnRegional(d.name), "DashboardBody": cfnRegional(d.body)})
	}
	if b.table != "" {
		t.addRetained("store_table", "AWS::DynamoDB::Table", object{
			"TableName":               b.table,
			"BillingMode":             "PAY_PER_REQUEST",
			"AttributeDefinitions":    []object{{"AttributeName": tableKey, "AttributeType": "S"}},
			"KeySchema":               []object{{"AttributeName": tableKey, "KeyType": "HASH"}},
			"TimeToLiveSpecification": object{"AttributeName": tableExpiry, "Enabled": true},
		})
	}
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(t), encoder.Close())
}

func (t cfnTemplate) add(id, kind string, properties object) {
	t.Resources[pascalCase(id)] = cfnResource{Type: kind, Properties: properties}
}

// addRetained adds a resource whose contents must outlive a mistake with the stack.
func (t cfnTemplate) addRetained(id, kind string, properties object) {
	t.Resources[pascalCase(id)] = cfnResource{Type: kind, OnDelete: "RetainExceptOnCreate", OnReplace: "Retain", Properties: properties}
}

func cfnQueue(q *plannedQueue) object {
	properties := object{"QueueName": q.name}
	for name, value := range q.attributes {
		properties[name] = typed(name, value)
	}
	if q.dlq != nil {
		properties[attributeRedrive] = object{
			"deadLetterTargetArn": object{"Fn::GetAtt": []string{pascalCase(q.dlq.id), "Arn"}},
			"maxReceiveCount":     q.maxReceives,
		}
	}
	if q.listsSources() {
		// Spelt out, because references both ways would be a cycle.
		var arns []object
		for _, source := range q.sources {
			arns = append(arns, cfnSub("arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:"+source))
		}
		properties[attributeAllow] = object{"redrivePermission": "byQueue", "sourceQueueArns": arns}
	}
	return properties
}

// cfnAlarm relies on CloudFormation's properties having the names of the API's fields.
func cfnAlarm(a plannedAlarm) (properties object) {
	text, _ := json.Marshal(a.PutMetricAlarmInput) // strings and numbers always encode
	_ = yaml.Unmarshal(text, &properties)          // and YAML keeps whole numbers whole
	dropUnset(properties)
	properties["AlarmDescription"], properties["AlarmActions"] = cfnRegional(*a.AlarmDescription), []any{cfnTopic(a.topic)}
	return properties
}

func dropUnset(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			dropUnset(item)
		}
	case object:
		maps.DeleteFunc(value, func(_ string, field any) bool {
			dropUnset(field)
			return field == nil || field == ""
		})
	}
}

func cfnTopic(topic *plannedTopic) any {
	if topic.arn != "" {
		return topic.arn
	}
	return cfnRef(topic.id)
}

func cfnRegional(text string) object {
	return cfnSub(strings.ReplaceAll(text, regionMark, "${AWS::Region}"))
}

func cfnRef(id string) object   { return object{"Ref": pascalCase(id)} }
func cfnSub(text string) object { return object{"Fn::Sub": text} }
