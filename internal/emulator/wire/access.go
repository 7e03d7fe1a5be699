package wire

import (
	"fmt"
	"net/http"
)

// Permission is what IAM is asked: may this action be taken on this resource?
// The resource is * for an action that IAM cannot narrow.
type Permission struct{ Action, Resource string }

// Authorize returns AWS's refusal unless the caller may take the action on each resource.
func (r *Request) Authorize(action string, resources ...string) *Error {
	for _, resource := range resources {
		if r.Allows == nil || r.Allows(Permission{action, resource}) {
			continue
		}
		refusal := &Error{Status: http.StatusForbidden, Code: "AccessDenied", Type: "AccessDeniedException", Message: fmt.Sprintf(
			"User: %s is not authorized to perform: %s on resource: %s because no identity-based policy allows the %[2]s action",
			ARN("iam", "", "user/"+r.AccessKeyID), action, resource)}
		if r.Service == "sns" {
			refusal.Code = "AuthorizationError"
		}
		return refusal
	}
	return nil
}
