// Package storeurl reads the setting store.url. It links no database: package
// store opens what a Location names.
package storeurl

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

// Kind is a kind of store.
type Kind string

// The kinds of store.
const (
	None     Kind = "none"
	SQLite   Kind = "sqlite"
	DynamoDB Kind = "dynamodb"
	// Given is a store that a Go program has opened. No URL names it.
	Given Kind = "given"
)

// Location says where a store is.
type Location struct {
	Kind  Kind
	Path  string // of a SQLite file; empty if the user has no state directory
	Table string // the name of a DynamoDB table

	// Default means that the user named no store. If this one cannot be opened,
	// a warning is enough.
	Default bool
}

var tableName = regexp.MustCompile(`^[A-Za-z0-9_.-]{3,}$`)

// Parse reads a store URL. Errors do not quote it, as a URL meant for another
// database may hold a password.
func Parse(storeURL string) (Location, error) { return ParseIn(storeURL, os.Getenv) }

// ParseIn is Parse in an environment other than that of the process.
func ParseIn(storeURL string, getenv func(string) string) (Location, error) {
	storeURL = strings.TrimSpace(storeURL)
	scheme, rest, _ := strings.Cut(storeURL, ":")
	rest = strings.TrimPrefix(rest, "//")
	switch kind := Kind(strings.ToLower(scheme)); {
	case storeURL == "":
		return Location{Kind: SQLite, Path: defaultPath(getenv), Default: true}, nil
	case strings.EqualFold(storeURL, string(None)):
		return Location{Kind: None}, nil
	case kind == SQLite:
		return parsePath(rest, getenv)
	case kind == DynamoDB:
		if table := strings.TrimSuffix(rest, "/"); len(table) <= 255 && tableName.MatchString(table) {
			return Location{Kind: DynamoDB, Table: table}, nil
		}
		return Location{}, errors.New("write dynamodb://TABLE, where TABLE is 3 to 255 letters, digits, dots, - and _")
	}
	return Location{}, errors.New("write sqlite:PATH, dynamodb://TABLE or none, or leave it empty for a SQLite file in your state directory")
}

func parsePath(path string, getenv func(string) string) (Location, error) {
	if path == "" || path == ":memory:" || strings.HasSuffix(path, "/") {
		return Location{}, errors.New("write sqlite:PATH, where PATH names a file, such as sqlite:/var/lib/sqsward/store.db")
	}
	// No shell expands a tilde in a configuration file, or after a colon in a flag.
	if inHome, ok := strings.CutPrefix(path, "~/"); ok {
		if home(getenv) == "" {
			return Location{}, errors.New("~ cannot be expanded because there is no home directory; write the full path")
		}
		path = filepath.Join(home(getenv), inHome)
	}
	return Location{Kind: SQLite, Path: path}, nil
}

// String is the location as a URL, with the default spelt out.
func (l Location) String() string {
	switch l.Kind {
	case SQLite:
		return "sqlite:" + l.Path
	case DynamoDB:
		return "dynamodb://" + l.Table
	case Given:
		return "the program's own store"
	}
	return string(None)
}

func defaultPath(getenv func(string) string) string {
	dir := getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(dir) && runtime.GOOS == "windows" {
		dir = getenv("LocalAppData")
	}
	if !filepath.IsAbs(dir) { // the XDG specification says to ignore a relative one
		if home(getenv) == "" {
			return ""
		}
		dir = filepath.Join(home(getenv), ".local", "state")
	}
	return filepath.Join(dir, "sqsward", "store.db")
}

func home(getenv func(string) string) string { return cmp.Or(getenv("HOME"), getenv("USERPROFILE")) }
