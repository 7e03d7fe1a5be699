package cli

import (
	"context"
	"io"
	"net/http"
	"path"
	"reflect"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"

	"github.com/sqsward/sqsward/internal/emulator"
)

const (
	auditScope = ":" + emulator.Region + ":" + emulator.Account + ":"
	auditKey   = "arn:aws:kms" + auditScope + "key/1234"
)

// permission is what IAM is asked: may this action be taken on this resource?
type permission struct{ action, resource string }

// audit notes the permissions that AWS would check for each call, on queues
// that are encrypted with auditKey.
type audit struct {
	mu     sync.Mutex
	needed map[permission]bool
}

func (a *audit) watch(cfg aws.Config) aws.Config {
	cfg.HTTPClient = &cannedServices{emulated: cfg.HTTPClient}
	note := func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
		a.note(strings.ToLower(awsmiddleware.GetServiceID(ctx))+":"+middleware.GetOperationName(ctx), in.Parameters)
		return next.HandleInitialize(ctx, in)
	}
	cfg.APIOptions = append(cfg.APIOptions, func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("Audit", note), middleware.After)
	})
	return cfg
}

// take returns what has been needed since the last time.
func (a *audit) take() map[permission]bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	needed := a.needed
	a.needed = map[permission]bool{}
	return needed
}

func (a *audit) note(action string, input any) {
	a.mu.Lock()
	defer a.mu.Unlock()
	need := func(resource string, actions ...string) {
		for _, action := range actions {
			a.needed[permission{action, resource}] = true
		}
	}
	action = strings.TrimSuffix(action, "Batch")
	resource := resourceOf(action, reflect.ValueOf(input).Elem())
	need(resource, action)

	// What AWS's documentation says that a call needs besides its own action.
	switch action {
	case "sqs:ReceiveMessage":
		need(auditKey, "kms:Decrypt")
	case "sqs:SendMessage":
		need(auditKey, "kms:Decrypt", "kms:GenerateDataKey")
	case "sqs:StartMessageMoveTask", "sqs:CancelMessageMoveTask":
		need(resource, "sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes")
		need(strings.TrimSuffix(resource, "-dlq"), "sqs:SendMessage")
		need(auditKey, "kms:Decrypt", "kms:GenerateDataKey")
	case "sqs:ListMessageMoveTasks":
		need(resource, "sqs:GetQueueAttributes")
	case "s3:GetObject":
		need(path.Dir(resource), "s3:ListBucket")
	case "sns:CreateTopic":
		need(resource, "sns:TagResource")
	}
}

func resourceOf(action string, input reflect.Value) string {
	// field is the text of the first of these fields that the input has.
	field := func(names ...string) string {
		for _, name := range names {
			switch value := reflect.Indirect(input.FieldByName(name)); value.Kind() {
			case reflect.String:
				return value.String()
			case reflect.Slice:
				return value.Index(0).String()
			case reflect.Map:
				return value.MapKeys()[0].String()
			}
		}
		return ""
	}
	switch service, operation, _ := strings.Cut(action, ":"); {
	case operation == "DescribeAlarms" || operation == "ListQueues" || operation == "ListTopics" || operation == "PutMetricData" || operation == "ListAlarmMuteRules" || strings.Contains(operation, "Sandbox"):
		return "*"
	case operation == "CancelMessageMoveTask":
		return emulator.QueueARN("jobs-dlq") // its handle is opaque
	case field("SourceArn", "TopicArn", "ResourceArn", "KeyId") != "":
		return field("SourceArn", "TopicArn", "ResourceArn", "KeyId")
	case service == "s3":
		return "arn:aws:s3:::" + field("Bucket") + "/" + field("Key")
	case service == "dynamodb":
		return "arn:aws:dynamodb" + auditScope + "table/" + field("TableName", "RequestItems")
	case strings.Contains(operation, "Dashboard"):
		return "arn:aws:cloudwatch::" + emulator.Account + ":dashboard/" + field("DashboardName", "DashboardNames")
	case service == "cloudwatch":
		return "arn:aws:cloudwatch" + auditScope + "alarm:" + field("AlarmName", "AlarmNames")
	default:
		return "arn:aws:" + service + auditScope + path.Base(field("QueueUrl", "QueueName", "Name"))
	}
}

// cannedServices answers for the services that the emulator lacks, just well
// enough for a command to go on to its next call.
type cannedServices struct {
	emulated aws.HTTPClient
	mu       sync.Mutex
	hasTable bool
}

func (c *cannedServices) Do(r *http.Request) (*http.Response, error) {
	service, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	if service != "DynamoDB_20120810" && service != "TrentService" && r.Method != http.MethodGet {
		return c.emulated.Do(r)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	status, body := http.StatusOK, "{}"
	switch {
	case operation == "CreateTable":
		c.hasTable = true
	case operation == "DescribeTable" && !c.hasTable:
		status, body = http.StatusBadRequest, `{"__type":"ResourceNotFoundException"}`
	case operation == "DescribeTable":
		body = `{"Table":{"TableStatus":"ACTIVE","KeySchema":[{"AttributeName":"pk"}],"AttributeDefinitions":[{"AttributeName":"pk","AttributeType":"S"}]}}`
	case operation == "DescribeKey":
		body = `{"KeyMetadata":{"KeyState":"Enabled","Arn":"` + auditKey + `"}}`
	}
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body)), ContentLength: int64(len(body)), Request: r}, nil
}
