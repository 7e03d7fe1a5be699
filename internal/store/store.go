// Package store opens the store that store.url names.
package store

import (
	"context"
	"errors"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsdynamodb "github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/store/storeurl"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/store/dynamodb"
	"github.com/sqsward/sqsward/worker/store/sqlite"
)

// Open returns the store at a location, and a function that closes it. The
// store is nil for "none" and after an error; the function never is, so a caller
// whose location is the default can warn and go on.
func Open(ctx context.Context, at storeurl.Location, cfg aws.Config) (worker.Store, func() error, error) {
	nothingToClose := func() error { return nil }
	switch at.Kind {
	case storeurl.DynamoDB:
		return dynamodb.New(awsdynamodb.NewFromConfig(cfg), at.Table), nothingToClose, nil
	case storeurl.SQLite:
		if at.Path == "" {
			return nil, nothingToClose, errors.New("there is no state directory for the store; set HOME, XDG_STATE_HOME or store.url")
		}
		store, err := sqlite.Open(ctx, at.Path)
		if err != nil {
			return nil, nothingToClose, err
		}
		return store, store.Close, nil
	}
	return nil, nothingToClose, nil
}

// Site is where a configuration's store is, for workers and operators alike.
//
// A DynamoDB table is in the configured Region, and never follows a queue to
// another: one store serves all the queues of a configuration.
type Site struct {
	storeurl.Location
	// AWS gives the configuration by which the table is reached.
	AWS func(context.Context) (aws.Config, error)

	given worker.Store
}

// Replace gives a site whose store is the program's own, which the program closes.
func (s Site) Replace(given worker.Store) Site {
	return Site{Location: storeurl.Location{Kind: storeurl.Given}, AWS: s.AWS, given: given}
}

// Locate reads store.url, and calls no service. Configured gives the process's
// own AWS configuration, not that of a queue.
func Locate(storeURL string, getenv func(string) string, configured func(context.Context) (aws.Config, error)) (Site, error) {
	at, err := storeurl.ParseIn(storeURL, getenv)
	if err != nil {
		return Site{}, problem.Invalid(err)
	}
	return Site{Location: at, AWS: configured}, nil
}

// Absent says why a SQLite file cannot be found. Readers ask first, because
// opening would make the file, and hide that no worker has.
func (s Site) Absent() error {
	if s.Kind != storeurl.SQLite {
		return nil
	}
	_, err := os.Stat(s.Path)
	return err
}

// Open is the package's Open, in the store's own Region.
func (s Site) Open(ctx context.Context) (worker.Store, func() error, error) {
	if s.given != nil {
		return s.given, func() error { return nil }, nil
	}
	cfg, err := s.AWS(ctx)
	if err != nil {
		return nil, func() error { return nil }, err
	}
	return Open(ctx, s.Location, cfg)
}
