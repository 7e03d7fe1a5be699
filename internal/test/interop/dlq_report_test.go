//go:build interop

package interop

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/failure"
)

func chromium(t *testing.T, page string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	// The sandbox needs privileges that containers lack. No name but loopback's resolves.
	args = append(args, "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--no-first-run",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir="+filepath.Join(scratchDir, uniqueName("chromium")), "file://"+page)
	cmd := exec.CommandContext(ctx, program(t, "chromium"), args...)
	cmd.WaitDelay = 5 * time.Second
	return string(must(t, cmd.Output))
}

func pixelsOf(picture image.Image, want color.RGBA) (n int) {
	for y := range picture.Bounds().Dy() {
		for x := range picture.Bounds().Dx() {
			if color.RGBAModel.Convert(picture.At(x, y)) == want {
				n++
			}
		}
	}
	return n
}

// With -artifacts, the screenshot is kept.
func TestReportDrawsItsChartsInChromiumAndRunsNoMessageText(t *testing.T) {
	t.Parallel()
	var fetched atomic.Int64
	tracker := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { fetched.Add(1) }))
	defer tracker.Close()
	markup := `</pre><img src="` + tracker.URL + `"><script>document.title="ran"</script>`

	_, jobs, sh := deadLettersOnASocket(t, 3)
	var records []failure.Record
	for i := range 200 {
		cause := []string{"http-422", "timeout", "http-422", "exit-65", "http-422"}[i%5]
		m := emulator.Message{Body: fmt.Sprintf(`{"order":%d,"country":"UK"}`, i), SentAt: time.Now().Add(-time.Duration(i*i) * 20 * time.Second)}
		attempt := failure.Attempt{Time: m.SentAt, Cause: cause, Error: "the handler failed with " + cause}
		if cause == "exit-65" {
			m.Body, attempt.Error = markup, markup
		}
		records = append(records, failure.Record{MessageID: jobs.DeadLetter(m)[0], Attempts: []failure.Attempt{attempt}})
	}
	sh.run(0, "dlq", "report", "--store", storeOf(t, records))
	page := filepath.Join(sh.Dir, "dead-letters.html")

	dom := chromium(t, page, "--dump-dom")
	if strings.Contains(dom, "<img") || strings.Contains(dom, "<script") || !strings.Contains(dom, "&lt;script&gt;") || fetched.Load() > 0 {
		t.Errorf("message text became markup, with %d fetches:\n%s", fetched.Load(), dom)
	}
	screenshot := filepath.Join(t.ArtifactDir(), "report.png")
	chromium(t, page, "--screenshot="+screenshot, "--window-size=1200,1650", "--hide-scrollbars")
	picture, err := png.Decode(bytes.NewReader(must(t, func() ([]byte, error) { return os.ReadFile(screenshot) })))
	if err != nil {
		t.Fatal(err)
	}
	// Both charts draw to scale, and http-422 has three letters for each of timeout.
	commonest, third := pixelsOf(picture, color.RGBA{0x00, 0x72, 0xb2, 0xff}), pixelsOf(picture, color.RGBA{0x00, 0x9e, 0x73, 0xff})
	if ratio := float64(commonest) / float64(third); third < 1000 || ratio < 2.5 || ratio > 3.3 {
		t.Errorf("http-422 covers %d pixels and timeout %d, want about three to one", commonest, third)
	}
}
