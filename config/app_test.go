package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sqsward/sqsward/config"
)

type appSettings struct {
	Model    string        `key:"model" default:"small"`
	Deadline time.Duration `key:"deadline" default:"5s" max:"1m"`
	Token    string        `key:"token" secret:"true"`
}

func loadApp(t *testing.T, name, text string, app any, env ...string) (*config.Config, error) {
	file := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load(config.Sources{File: file, Env: env, App: app})
}

func TestProgramReadsItsOwnKeysAndTheCommandIgnoresThem(t *testing.T) {
	for name, text := range map[string]string{
		"a.yaml": "queue: jobs\napp:\n  model: large\n  token: ${TOKEN}\n",
		"b.yaml": "\uFEFFqueue: jobs\r\nApp.Model: large\r\napp.token: ${TOKEN}\r\n",
		"a.json": `{"queue": "jobs", "app": {"model": "large", "token": "${TOKEN}"}}`,
		"a.toml": "queue = 'jobs'\n[app]\nmodel = 'large'\ntoken = '${TOKEN}'\n",
		"a.env":  "SQSWARD_QUEUE=jobs\nSQSWARD_APP_MODEL=large\nSQSWARD_APP_TOKEN=${TOKEN}\n",
	} {
		var app appSettings
		if _, err := loadApp(t, name, text, &app, "TOKEN=t", "SQSWARD_APP_DEADLINE=9s"); err != nil || app != (appSettings{"large", 9 * time.Second, "t"}) {
			t.Errorf("%s: %+v, %v", name, app, err)
		}
		if cfg, err := loadApp(t, name, text, nil, "SQSWARD_APP_DEADLINE=9s"); err != nil || len(cfg.Warnings()) > 0 {
			t.Errorf("%s without App: %+v, %v", name, cfg, err)
		}
	}
}

func TestMistakesInAProgramsKeysAreNamed(t *testing.T) {
	type chain struct {
		Next *chain `key:"next"`
	}
	for _, c := range []struct {
		text string
		app  any
		want string
	}{
		{"app:\n  mdel: x", &appSettings{}, "a.yaml:2: app.mdel: unknown key; did you mean app.model?"},
		{"app:\n  deadline: 2m", &appSettings{}, "the most is 1m"},
		{"queues: [{queue: a, app: {model: x}}]", nil, "unknown key"},
		{"", appSettings{}, "pass a pointer"},
		{"", &struct{ Model string }{}, "have tags"},
		{"", &chain{}, "contains itself"},
		{"", &struct {
			N uint `key:"n"`
		}{}, "app.n is a uint"},
		{"", &struct {
			N int `key:"maxTokens"`
		}{}, "small letters"},
	} {
		if _, err := loadApp(t, "a.yaml", c.text, c.app); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.text, err, c.want)
		}
	}
}
