//go:build interop

package interop

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsdynamodb "github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsward/sqsward/internal/test/storetest"
	"github.com/sqsward/sqsward/worker"
	"github.com/sqsward/sqsward/worker/store/dynamodb"
)

func (s *server) createStoreTable(t *testing.T) string {
	t.Helper()
	table := uniqueName("store")
	_, err := awsdynamodb.NewFromConfig(s.awsConfig()).CreateTable(t.Context(), &awsdynamodb.CreateTableInput{
		TableName:            &table,
		BillingMode:          types.BillingModePayPerRequest,
		KeySchema:            []types.KeySchemaElement{{AttributeName: aws.String("pk"), KeyType: types.KeyTypeHash}},
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: aws.String("pk"), AttributeType: types.ScalarAttributeTypeS}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func TestDynamoDBStoreConforms(t *testing.T) {
	t.Parallel()
	s := moto(t)
	client := awsdynamodb.NewFromConfig(s.awsConfig())
	storetest.Run(t, func(t *testing.T) worker.Store { return dynamodb.New(client, s.createStoreTable(t)) })
}

func TestDynamoDBStoreWithoutATableSaysHowToMakeOne(t *testing.T) {
	t.Parallel()
	store := dynamodb.New(awsdynamodb.NewFromConfig(moto(t).awsConfig()), uniqueName("absent"))
	if _, err := store.Load(t.Context(), "key"); err == nil || !strings.Contains(err.Error(), "sqsward setup") {
		t.Errorf("error = %v", err)
	}
}
