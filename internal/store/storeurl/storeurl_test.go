package storeurl

import (
	"strings"
	"testing"
)

func TestEachFormIsUnderstood(t *testing.T) {
	t.Setenv("HOME", "/home/kim")
	for url, want := range map[string]Location{
		"none":                   {Kind: None},
		" None\r\n":              {Kind: None},
		"sqlite:state.db":        {Kind: SQLite, Path: "state.db"},
		"sqlite:/var/a b?.db":    {Kind: SQLite, Path: "/var/a b?.db"},
		"sqlite:///var/state.db": {Kind: SQLite, Path: "/var/state.db"},
		"sqlite:~/state.db":      {Kind: SQLite, Path: "/home/kim/state.db"},
		"dynamodb://Jobs_v1.x":   {Kind: DynamoDB, Table: "Jobs_v1.x"},
		"DynamoDB://jobs/":       {Kind: DynamoDB, Table: "jobs"},
	} {
		got, err := Parse(url)
		if err != nil || got != want {
			t.Errorf("Parse(%q) = %+v, %v; want %+v", url, got, err, want)
		}
		if again, _ := Parse(got.String()); again != want {
			t.Errorf("%q is printed as %q, which means something else", url, got)
		}
	}
}

func TestDefaultIsInTheStateDirectory(t *testing.T) {
	for _, c := range []struct{ home, state, want string }{
		{"/home/kim", "", "/home/kim/.local/state/sqsward/store.db"},
		{"/home/kim", "relative", "/home/kim/.local/state/sqsward/store.db"},
		{"/home/kim", "/state", "/state/sqsward/store.db"},
		{"", "", ""},
	} {
		t.Setenv("HOME", c.home)
		t.Setenv("XDG_STATE_HOME", c.state)
		if got, err := Parse(""); err != nil || got != (Location{Kind: SQLite, Path: c.want, Default: true}) {
			t.Errorf("%+v gives %+v, %v", c, got, err)
		}
	}
}

func TestOtherURLsAreRefusedWithoutBeingQuoted(t *testing.T) {
	for _, url := range []string{"state.db", "sqlite:", "sqlite::memory:", "sqlite:dir/", "none:x", "dynamodb://a", "dynamodb://key:hunter2@jobs", "redis://:hunter2@cache"} {
		if _, err := Parse(url); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Parse(%q): %v", url, err)
		}
	}
}
