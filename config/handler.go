package config

import (
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/store/checkpoint"
)

// Handler says what does the work that a message asks for.
type Handler struct {
	Destination
	Steps []Step `key:"steps" choice:"handler" help:"A workflow: endpoints or commands to call in order, and to undo in reverse after a permanent failure."`
}

// Destination is an HTTP endpoint or a command.
type Destination struct {
	HTTP    HTTP    `key:"http" choice:"handler"`
	Command Command `key:"command" choice:"handler"`
}

// HTTP is an endpoint to which each message is posted.
type HTTP struct {
	URL           string            `key:"url" help:"URL to POST each message to."`
	Headers       map[string]string `key:"headers" secret:"true" help:"Headers for every request. ${NAME} is read from the environment."`
	CAFile        string            `key:"ca_file" help:"PEM file of certificate authorities to trust besides the system's."`
	Socket        string            `key:"socket" help:"Unix socket to dial instead of the URL's host."`
	CancelURL     string            `key:"cancel_url" help:"URL to POST to when the worker abandons a call, so that the app can stop working on it."`
	PeriodicTasks bool              `key:"periodic_tasks" help:"Post an Elastic Beanstalk periodic task to the path that it names. Anyone who can send to the queue can then call any path of the handler's host. Not for steps."`
}

// Command is a program that is run for each message.
type Command struct {
	Args []string          `key:"args" help:"Program and its arguments. No shell reads them; the body is on stdin."`
	Env  map[string]string `key:"env" secret:"true" help:"Variables to add to the command's environment. ${NAME} is read from sqsward's."`
}

func (d *Destination) validate(check checker) {
	check.failIf(d.isHTTP() && len(d.Command.Args) > 0, "", "is both an HTTP endpoint and a command: keep one")
}

func (h *HTTP) validate(check checker) {
	for _, url := range []struct{ key, text string }{{"url", h.URL}, {"cancel_url", h.CancelURL}} {
		check.url(url.key, url.text, "http://127.0.0.1:8080/jobs")
		check.failIf(strings.Contains(url.text, "${"), url.key, "cannot refer to a variable: put secrets in headers, or set the whole URL from the environment")
	}
}

// Step is one step of a workflow.
type Step struct {
	Name string `key:"name" help:"Name of the step. Changing the names or their order fails the workflows that are under way."`
	Destination
	Undo     Destination   `key:"undo"`
	Optional bool          `key:"optional" help:"Go on, with no retry, if this step fails. Only throttling, such as a 429, is retried, for up to a minute."`
	Timeout  time.Duration `key:"timeout" min:"1ms" max:"12h" help:"How long the step, or its undo, may run. The worker's timeout covers all steps together."`
}

func (s *Step) validate(check checker) {
	const nothing = "does nothing: give it http.url or command.args"
	undo := s.Undo
	check.failIf(!s.named(), "", nothing)
	check.failIf(!undo.named() && (len(undo.HTTP.Headers)+len(undo.Command.Env) > 0 || undo.HTTP.CAFile+undo.HTTP.CancelURL != ""), "undo", nothing)
	check.failIf(s.HTTP.PeriodicTasks || undo.HTTP.PeriodicTasks, "", "cannot have periodic_tasks, because a step always calls its own URL: remove that key")
}

func (d *Destination) isHTTP() bool { return d.HTTP.URL != "" || d.HTTP.Socket != "" }
func (d *Destination) named() bool  { return d.isHTTP() || len(d.Command.Args) > 0 }

func (h *Handler) validate(check checker) {
	if h.Steps == nil {
		return
	}
	check.failIf(h.named(), "", "has steps as well as an endpoint or a command: keep one")
	names := make([]string, len(h.Steps))
	for i, step := range h.Steps {
		names[i] = step.Name
	}
	err := checkpoint.CheckSteps(names)
	check.failIf(err != nil, "steps", "%v", err)
}
