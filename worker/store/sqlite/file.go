package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	formatVersion = 1
	applicationID = 0x53515357 // "SQSW"

	// lockWait is how long to wait for another process's write.
	lockWait    = 10 * time.Second
	connections = 4
)

const schemaSQL = `
	CREATE TABLE IF NOT EXISTS items (
		key      BLOB NOT NULL PRIMARY KEY,
		value    BLOB,
		revision TEXT NOT NULL,
		expires  INTEGER NOT NULL -- epoch milliseconds
	);
	CREATE INDEX IF NOT EXISTS items_by_expiry ON items (expires);`

func openDatabase(ctx context.Context, path string) (*sql.DB, error) {
	if err := createPrivately(path); err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", dataSource(path))
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	// SQLite does not wait for the lock that a change of journal mode needs, so
	// processes that start together on a new file have to try again.
	for deadline := time.Now().Add(lockWait); ; time.Sleep(10 * time.Millisecond) {
		if err = initialise(ctx, db); !busy(err) || time.Now().After(deadline) {
			break
		}
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// createPrivately makes the file before SQLite can, which would let everyone
// read it. SQLite gives its journal the same permissions.
func createPrivately(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// Never open a file that exists: closing it would drop this process's locks on it.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

func dataSource(absolutePath string) string {
	settings := url.Values{
		"_txlock": {"immediate"},
		"_pragma": {
			fmt.Sprintf("busy_timeout(%d)", lockWait.Milliseconds()),
			"synchronous(NORMAL)", // a power cut may cost the last writes, never the file
		},
	}
	path := "/" + strings.TrimPrefix(filepath.ToSlash(absolutePath), "/")
	return (&url.URL{Scheme: "file", Path: path, RawQuery: settings.Encode()}).String()
}

func initialise(ctx context.Context, db *sql.DB) error {
	var application, version, tables int
	err := db.QueryRowContext(ctx, `SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&application, &version, &tables)
	switch {
	case err != nil:
		return err
	case application != applicationID && tables > 0:
		return errors.New("the database belongs to another program; name a new file")
	case version > formatVersion:
		return fmt.Errorf("it has format %d and this sqsward reads up to %d; upgrade sqsward", version, formatVersion)
	case version == formatVersion:
		return nil
	}
	if _, err := db.ExecContext(ctx, "PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	stamp := fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, formatVersion)
	if _, err := tx.ExecContext(ctx, schemaSQL+stamp); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

func busy(err error) bool {
	const primaryCode = 0xff
	cause, ok := errors.AsType[*sqlite.Error](err)
	return ok && cause.Code()&primaryCode == sqlite3.SQLITE_BUSY
}
