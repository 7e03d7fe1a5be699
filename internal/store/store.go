// Package store opens the store that store.url names.
package store

import (
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsdynamodb "github.com/aws/aws-sdk-go-v2/service/dynamodb"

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
