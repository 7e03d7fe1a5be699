package store

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/sqsward/sqsward/internal/store/storeurl"
)

func TestCallerCanGoOnWhateverOpenAnswers(t *testing.T) {
	dir := t.TempDir()
	notAFolder := filepath.Join(dir, "file")
	if err := os.WriteFile(notAFolder, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for at, want := range map[storeurl.Location]struct{ store, err bool }{
		{Kind: storeurl.None}:                                            {},
		{Kind: storeurl.DynamoDB, Table: "jobs"}:                         {store: true},
		{Kind: storeurl.SQLite, Path: filepath.Join(dir, "a.db")}:        {store: true},
		{Kind: storeurl.SQLite, Path: filepath.Join(notAFolder, "a.db")}: {err: true},
		{Kind: storeurl.SQLite, Default: true}:                           {err: true},
	} {
		store, closeStore, err := Open(t.Context(), at, aws.Config{})
		if (store != nil) != want.store || (err != nil) != want.err {
			t.Errorf("%v: store %v, error %v; want %+v", at, store, err, want)
		}
		if err := closeStore(); err != nil {
			t.Errorf("%v: close: %v", at, err)
		}
	}
}
