package cli

import (
	"encoding/json"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
)

// The console's actions are the use cases that the commands have, so this reads only its pages.
func TestConsoleNeedsOnlyTheOperatorsPolicy(t *testing.T) {
	env := emulatortest.Start(t, emulator.Options{})
	r := roles{shell: newShell(t, env.AWSConfig()), env: env}
	r.shell.env = append(r.shell.env, "SQSWARD_QUEUE=jobs")
	r.ok("setup")
	if err := json.Unmarshal([]byte(r.ok("setup", "--emit", "iam").stdout), &r.policies); err != nil {
		t.Fatal(err)
	}
	env.Enforce("operator", enforceable(t, r.policies["operator"]))
	r.aws.Credentials = credentials.NewStaticCredentialsProvider("operator", "test", "")
	console := r.start("console", "--all", "--listen", "127.0.0.1:0", "--no-open")
	awaitText(t, "http://", console.stdout.String)

	jar, _ := cookiejar.New(nil) // it fails only for options
	client := &http.Client{Jar: jar}
	defer client.CloseIdleConnections()
	pages, seen := []string{regexp.MustCompile(`http://\S+`).FindString(console.stdout.String())}, map[string]bool{}
	for i := 0; i < len(pages); i++ {
		response, err := client.Get(pages[i])
		if err != nil {
			t.Fatal(err)
		}
		page, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		for _, link := range regexp.MustCompile(`<a [^>]*href="([^"#]+)"`).FindAllSubmatch(page, -1) {
			to, err := response.Request.URL.Parse(html.UnescapeString(string(link[1])))
			if err == nil && to.Host == response.Request.URL.Host && !seen[to.Path] {
				seen[to.Path] = true
				pages = append(pages, to.String())
			}
		}
	}
	console.interrupt().wantCode(exitDone)
	if refused := r.refused("operator"); len(refused) > 0 || !strings.Contains(strings.Join(pages, " "), "jobs") {
		t.Errorf("the pages %s were refused %s", pages, refused)
	}
}
