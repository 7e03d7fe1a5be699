package awsenv

import (
	"context"
	"errors"
	"reflect"
	"regexp"
	"strings"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// alwaysAnswered names, for an operation, a field that AWS never leaves out.
var alwaysAnswered = map[string]string{
	"CreateQueue":          "QueueUrl",
	"GetQueueUrl":          "QueueUrl",
	"GetQueueAttributes":   "Attributes",
	"SendMessage":          "MessageId",
	"StartMessageMoveTask": "TaskHandle",
	"CreateTopic":          "TopicArn",
	"Publish":              "MessageId",
	"DescribeTable":        "Table",
	"DescribeKey":          "KeyMetadata",
	"GetCallerIdentity":    "Account",
}

// mustHaveBody matches the operations that cannot be answered with no body at all.
var mustHaveBody = regexp.MustCompile(`^(Get|BatchGet|List|Describe|Receive)`)

// checkAnswer does what the SDK does not: it takes any 200 as a success, and
// leaves the fields that it does not find nil.
func checkAnswer(ctx context.Context, result any, metadata middleware.Metadata) error {
	operation := middleware.GetOperationName(ctx)
	response, ok := awsmiddleware.GetRawResponse(metadata).(*smithyhttp.Response)
	if !ok {
		return nil
	}
	// Explain words this as it does an answer that the SDK cannot read.
	lacks := func(what string) error {
		return &smithyhttp.ResponseError{Response: response, Err: errors.New("with no " + what)}
	}
	_, fromAWS := awsmiddleware.GetRequestIDMetadata(metadata)
	if response.ContentLength == 0 && !fromAWS && awsmiddleware.GetServiceID(ctx) != "S3" && mustHaveBody.MatchString(operation) {
		return lacks("body")
	}
	if name := alwaysAnswered[operation]; name != "" && isUnset(result, name) {
		return lacks(name)
	}
	if strings.HasSuffix(operation, "Batch") && isUnset(result, "Successful") && isUnset(result, "Failed") {
		return lacks("entries")
	}
	return nil
}

func isUnset(result any, name string) bool {
	field := reflect.ValueOf(result).Elem().FieldByName(name)
	return field.IsValid() && field.IsZero()
}
