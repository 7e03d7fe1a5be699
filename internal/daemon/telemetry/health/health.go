// Package health serves and asks a worker's two checks. The worker is healthy
// unless a restart might help it, and ready while it is taking messages.
package health

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/worker"
)

// The paths of the checks.
const (
	Healthy = "/healthz"
	Ready   = "/readyz"
)

const maxReport = 1 << 20

// Report is the answer to a check, with status 200 if it is OK and 503 if not.
type Report struct {
	OK     bool    `json:"ok"`
	Queues []Queue `json:"queues"`
}

// Queue is one queue's part of a report.
type Queue struct {
	Queue  string `json:"queue"`
	OK     bool   `json:"ok"`
	Reason string `json:"reason,omitempty"`
}

// Register adds both checks to mux. Each fails if it does for any queue.
func Register(mux *http.ServeMux, statuses func() []worker.Status) {
	mux.Handle("GET "+Healthy, check(statuses, func(s worker.Status) string { return s.WhyStalled }))
	mux.Handle("GET "+Ready, check(statuses, func(s worker.Status) string { return s.WhyNotReady }))
}

func check(statuses func() []worker.Status, trouble func(worker.Status) string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		report := Report{OK: true}
		for _, status := range statuses() {
			reason := trouble(status)
			report.OK = report.OK && reason == ""
			report.Queues = append(report.Queues, Queue{Queue: status.Queue, OK: reason == "", Reason: reason})
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		if !report.OK {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_ = json.NewEncoder(w).Encode(report) // fails only if the caller has left
	}
}

// Ask makes the check at path of the worker that listens on address.
func Ask(ctx context.Context, address, path string) (Report, error) {
	if host, port, err := net.SplitHostPort(address); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return Report{}, err
	}
	// A bare transport ignores HTTP_PROXY, which is not meant for this.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return Report{}, &problem.Error{Hint: problem.CheckListen, Err: fmt.Errorf("no worker responds on %s (%w), so sqsward work is not running or listens elsewhere", address, err)}
	}
	defer func() { _ = response.Body.Close() }()
	var report Report
	if err := json.NewDecoder(io.LimitReader(response.Body, maxReport)).Decode(&report); err != nil || len(report.Queues) == 0 {
		return Report{}, &problem.Error{Hint: problem.CheckListen, Err: fmt.Errorf("the server on %s is not sqsward work (HTTP %d)", address, response.StatusCode)}
	}
	return report, nil
}
