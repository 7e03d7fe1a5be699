package awserr

import (
	"errors"
	"fmt"
	"testing"

	"github.com/aws/smithy-go"
)

func TestAccessDeniedInEverySpelling(t *testing.T) {
	for code, want := range map[string]bool{
		"AccessDenied": true, "AccessDeniedException": true, "AuthorizationError": true, "KMS.AccessDeniedException": true, "KmsAccessDenied": true,
		"ExpiredToken": false, "RequestThrottled": false,
	} {
		if got := IsAccessDenied(fmt.Errorf("call: %w", &smithy.GenericAPIError{Code: code})); got != want {
			t.Errorf("%s: got %v, want %v", code, got, want)
		}
	}
	if IsAccessDenied(nil) || IsAccessDenied(errors.New("AccessDenied")) {
		t.Error("an error that is not from AWS counts as a denial")
	}
}
