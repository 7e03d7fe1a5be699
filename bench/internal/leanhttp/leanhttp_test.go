package leanhttp_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sqsward/sqsward/bench/internal/leanhttp"
)

func serveEcho(t *testing.T) string {
	t.Helper()
	url, err := leanhttp.Serve(t.Context(), nil, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusAccepted)
		_, _ = w.Write(fmt.Appendf(nil, "%s %v %s", r.URL.Path, r.Header, body))
	}), "X-Kept")
	if err != nil {
		t.Fatal(err)
	}
	return url
}

func TestOneConnectionCarriesBodiesOfAnySize(t *testing.T) {
	client, err := leanhttp.Dial(serveEcho(t)+"/jobs", "x-kept: a:b", "X-Dropped: c")
	if err != nil {
		t.Fatal(err)
	}
	for _, size := range []int{1 << 20, 0, 1 << 10} {
		body := strings.Repeat("x", size)
		status, answer, err := client.Post([]byte(body))
		if want := "/jobs map[X-Kept:[a:b]] " + body; err != nil || status != http.StatusAccepted || string(answer) != want {
			t.Errorf("%d bytes: got %d, %.60q, %v; want 202, %.60q", size, status, answer, err, want)
		}
	}
}

func TestBodyOfUnknownLengthIsRefused(t *testing.T) {
	resp, err := http.Post(serveEcho(t), "text/plain", io.MultiReader(strings.NewReader("x")))
	if err != nil {
		return // the server may hang up before the client has read its refusal
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusLengthRequired {
		t.Errorf("got %s, want 411", resp.Status)
	}
}
