package cli

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"testing"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
)

func TestAConsoleForOtherMachinesNeedsAToken(t *testing.T) {
	for listen, refused := range map[string]bool{"127.0.0.1:1": false, "[::1]:1": false, "8474": false, ":1": true, "0.0.0.0:1": true, "[::]:1": true, "192.0.2.1:1": true} {
		without, with := consoleFlags{listen: listen}, consoleFlags{listen: listen, tokenFile: "token"}
		if (without.checkListen() != nil) != refused || with.checkListen() != nil {
			t.Errorf("--listen %s: got %v, and with a token %v", listen, without.checkListen(), with.checkListen())
		}
	}
	for address, refused := range map[string]bool{
		"http://localhost:9000/ops/sqs/": false, "http://127.0.0.1": false, "https://ops.example.com": true,
		"localhost/ops": true, "http://localhost/a b": true, "http://localhost/../a": true, "http://localhost/?a=b": true,
	} {
		if _, err := (&consoleFlags{url: address}).publicURL(); (err != nil) != refused {
			t.Errorf("--url %s: got %v", address, err)
		}
	}
}

func TestTheChecksOnAConsolesPageSuggestCommandsThatParse(t *testing.T) {
	t.Parallel()
	emu := emulatortest.Start(t, emulator.Options{})
	emu.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 5})
	web := newShell(t, emu.AWSConfig()).start("console", "--queue", "jobs", "--store", "none", "--listen", "127.0.0.1:0")
	address := strings.Replace(awaitText(t, `http\S+`, web.stdout.String)[0], "/?", "/queues/jobs?", 1)
	jar, _ := cookiejar.New(nil)
	suggested := awaitText(t, `sqsward alarms apply [^<]*`, func() string {
		response, err := (&http.Client{Jar: jar}).Get(address)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = response.Body.Close() }()
		page, _ := io.ReadAll(response.Body)
		return string(page)
	})[0]
	if _, err := parseExample(nil, strings.Fields(suggested)[1:]); err != nil {
		t.Errorf("%s: %v", suggested, err)
	}
}
