package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sqsward/sqsward/internal/emulator"
	"github.com/sqsward/sqsward/internal/emulator/emulatortest"
)

func TestProfileWithMFAAsksOnceOnATerminal(t *testing.T) {
	env := emulatortest.Start(t, emulator.Options{})
	env.Queue("jobs", emulatortest.QueueOptions{MaxReceives: 3})
	env.OnCall(func(call emulator.Call) {
		if call.AccessKeyID != "assumed" {
			t.Errorf("%s was signed by %s", call.Operation, call.AccessKeyID)
		}
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !strings.Contains(r.Header.Get("Authorization"), "Credential=own/"):
			env.ServeHTTP(w, r)
		case r.FormValue("TokenCode") != "123456" || r.FormValue("DurationSeconds") != "3600":
			http.Error(w, "<ErrorResponse><Error><Code>AccessDenied</Code><Message>invalid MFA code</Message></Error></ErrorResponse>", http.StatusForbidden)
		default:
			fmt.Fprint(w, "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>assumed</AccessKeyId><SecretAccessKey>test</SecretAccessKey>",
				"<SessionToken>test</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>")
		}
	}))
	defer server.Close()

	file := filepath.Join(t.TempDir(), "config")
	profiles := "[profile own]\naws_access_key_id=own\naws_secret_access_key=test\n" +
		"[profile prod]\nsource_profile=own\nrole_arn=arn:aws:iam::000000000000:role/oncall\nmfa_serial=arn:aws:iam::000000000000:mfa/phone\n"
	if err := os.WriteFile(file, []byte(profiles), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{
		"AWS_CONFIG_FILE": file, "AWS_SHARED_CREDENTIALS_FILE": file + ".none", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_ENDPOINT_URL_STS": server.URL,
	} {
		t.Setenv(name, value)
	}
	status := func(terminal bool, typed string) result {
		stdout, stderr := &capture{terminal: terminal}, &capture{terminal: terminal}
		args := []string{"status", "--queue", "jobs", "--profile", "prod", "--region", emulator.Region, "--endpoint-url", server.URL}
		code := Run(t.Context(), Process{Args: args, Env: []string{"SQSWARD_STORE_URL=none"}, Stdin: keyboard{strings.NewReader(typed), terminal}, Stdout: stdout, Stderr: stderr})
		return result{t, args, code, stdout.String(), stderr.String()}
	}
	if r := status(true, "123 456\r\n").wantCode(exitDone).wantStdout("jobs-dlq"); strings.Count(r.stderr, "MFA code for arn:aws:iam::000000000000:mfa/phone") != 1 {
		t.Errorf("stderr: %s", r.stderr)
	}
	status(true, "654321\n").wantCode(exitFailed).wantStderr("invalid MFA code", "next code")
	status(false, "123456\n").wantCode(exitUsage).wantStderr("no terminal", "export-credentials")
}
