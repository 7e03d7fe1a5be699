// Package awserr tells what kind of error an AWS service answered with.
package awserr

import (
	"errors"
	"strings"

	"github.com/aws/smithy-go"
)

// IsAccessDenied reports whether a policy refused the call.
func IsAccessDenied(err error) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && MeansAccessDenied(refusal.ErrorCode())
}

// MeansAccessDenied is IsAccessDenied for a bare code, such as a move task's
// failure reason. SQS, KMS and SNS each spell it their own way.
func MeansAccessDenied(code string) bool {
	return strings.Contains(code, "AccessDenied") || code == "AuthorizationError"
}
