// Package wire is the contract between the emulator's front door and the
// services behind it.
package wire

import (
	"fmt"
	"net/http"
)

// Account owns everything in the emulator.
const Account = "000000000000"

// Request is a call as it arrived, with what its signature says.
type Request struct {
	Service     string
	Operation   string
	Region      string
	AccessKeyID string
	BaseURL     string
	Body        []byte
	// Allows asks the caller's IAM policy. It is nil if there is none to enforce.
	Allows func(Permission) bool
}

// Mischief is the part of an injected fault that only a service can apply.
type Mischief struct {
	FailEntries []int
	Duplicate   bool
}

// Action is a decoded call that has had no effect yet.
type Action struct {
	Queue   string
	Entries int
	Run     func(Mischief) ([]byte, *Error)
}

// Response is a complete HTTP answer.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Service is one AWS service with its protocol.
type Service interface {
	Decode(*Request) (Action, *Error)
	Success(body []byte) Response
	Failure(*Error) Response
}

// Error is an AWS error answer.
type Error struct {
	// Status is the HTTP status. Zero means 400.
	Status int
	// Code is what the SDK's ErrorCode returns.
	Code string
	// Type names the modelled error where that differs from Code.
	Type    string
	Message string
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// HTTPStatus is Status with its default applied.
func (e *Error) HTTPStatus() int {
	if e.Status == 0 {
		return http.StatusBadRequest
	}
	return e.Status
}

// Blame is the party at fault, in the words of the Query protocol.
func (e *Error) Blame() string {
	if e.Status >= http.StatusInternalServerError {
		return "Receiver"
	}
	return "Sender"
}

// Errorf makes an error with status 400.
func Errorf(code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Unsupported refuses something that AWS may have and the emulator does not.
// Its status is one that clients do not retry.
func Unsupported(what string) *Error {
	return Errorf("NotImplemented", "The sqsward emulator does not implement %s.", what)
}

// ARN names a resource of the emulator's account.
func ARN(service, region, resource string) string {
	return "arn:aws:" + service + ":" + region + ":" + Account + ":" + resource
}
