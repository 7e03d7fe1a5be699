package ecs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

const (
	callTimeout = 10 * time.Second
	maxAnswer   = 64 << 10
)

// agent is the ECS container agent of this task.
type agent struct {
	transport http.RoundTripper
	uri       string
}

// protectFor sets the task's protection to end after so many minutes, or at once if that is zero.
func (a agent) protectFor(ctx context.Context, minutes int) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	wanted := struct {
		ProtectionEnabled bool
		ExpiresInMinutes  int `json:",omitempty"`
	}{minutes > 0, minutes}
	body, err := json.Marshal(wanted)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, strings.TrimRight(a.uri, "/")+"/task-protection/v1/state", bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("ECS_AGENT_URI: %w", err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := a.transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("the ECS agent is not responding: %w", err)
	}
	defer func() { _ = response.Body.Close() }()

	// A refusal can come with status 200, so only the body says how it went.
	var answer struct {
		Protection *struct{ ProtectionEnabled bool }
		Failure    struct{ Reason string }
		Error      struct{ Code string }
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(&answer) // what cannot be read confirms nothing
	if answer.Protection != nil && answer.Protection.ProtectionEnabled == wanted.ProtectionEnabled {
		return nil
	}
	reason := cmp.Or(answer.Failure.Reason, answer.Error.Code, fmt.Sprint("HTTP ", response.StatusCode))
	return refusal(reason)
}

// refusal is the agent's reason.
type refusal string

const errDeploymentBlocked refusal = "DEPLOYMENT_BLOCKED"

func (r refusal) Error() string { return "the ECS agent refused: " + string(r) + remedies[string(r)] }

var remedies = map[string]string{
	"AccessDeniedException": "; allow ecs:UpdateTaskProtection in the task's role",
	"DEPLOYMENT_BLOCKED":    "; the service already has as many protected tasks as its desired count, which ends when the older tasks stop",
	"RequestCanceled":       "; it got no response from the ECS API, so check that the subnet can reach that API",
	"TASK_NOT_VALID":        "; only a task of a service can be protected",
}
