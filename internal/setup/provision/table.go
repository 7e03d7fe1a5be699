package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/sqsward/sqsward/internal/setup/plan"
)

// The shape that worker/store/dynamodb expects.
const (
	tableKey    = "pk"
	tableExpiry = "expires"
)

// ApplyTable makes or mends the store's DynamoDB table.
func ApplyTable(ctx context.Context, cfg aws.Config, name string, dryRun bool) ([]plan.Change, error) {
	var p plan.Plan
	if err := planTable(ctx, &p, dynamodb.NewFromConfig(cfg), name); err != nil {
		return nil, err
	}
	return p.Run(ctx, dryRun)
}

func planTable(ctx context.Context, p *plan.Plan, client *dynamodb.Client, name string) error {
	expiry := "items expire by their attribute " + tableExpiry
	table, err := client.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &name})
	if _, missing := errors.AsType[*types.ResourceNotFoundException](err); missing {
		change := plan.Change{Action: plan.Create, Resource: "table", Name: name, Details: []string{"billed on demand", expiry}}
		p.Add(change, func(ctx context.Context) error { return createTable(ctx, client, name) })
		return nil
	}
	if err != nil {
		return fmt.Errorf("read table %s: %w", name, err)
	}
	if !hasStoreKey(table.Table) {
		return plan.Refuse("table %s is not a sqsward store: its only key must be the string %s; give store.url a new table's name", name, tableKey)
	}
	out, err := client.DescribeTimeToLive(ctx, &dynamodb.DescribeTimeToLiveInput{TableName: &name})
	if err != nil {
		return fmt.Errorf("read the expiry setting of table %s: %w", name, err)
	}
	switch ttl := out.TimeToLiveDescription; {
	case ttl == nil || ttl.TimeToLiveStatus == types.TimeToLiveStatusDisabled:
		change := plan.Change{Action: plan.Update, Resource: "table", Name: name, Details: []string{expiry}}
		p.Add(change, func(ctx context.Context) error { return enableExpiry(ctx, client, name) })
	case ttl.TimeToLiveStatus == types.TimeToLiveStatusDisabling:
		return fmt.Errorf("expiry is being turned off on table %s, which takes up to an hour; run setup again after that", name)
	case aws.ToString(ttl.AttributeName) != tableExpiry:
		return plan.Refuse("table %s expires items by %s, not %s, so records would stay for ever; give store.url a new table's name", name, aws.ToString(ttl.AttributeName), tableExpiry)
	default:
		p.Keep("table", name)
	}
	return nil
}

func hasStoreKey(table *types.TableDescription) bool {
	return len(table.KeySchema) == 1 && aws.ToString(table.KeySchema[0].AttributeName) == tableKey &&
		slices.ContainsFunc(table.AttributeDefinitions, func(a types.AttributeDefinition) bool {
			return aws.ToString(a.AttributeName) == tableKey && a.AttributeType == types.ScalarAttributeTypeS
		})
}

func createTable(ctx context.Context, client *dynamodb.Client, name string) error {
	_, err := client.CreateTable(ctx, &dynamodb.CreateTableInput{
		TableName:            &name,
		BillingMode:          types.BillingModePayPerRequest,
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: new(tableKey), AttributeType: types.ScalarAttributeTypeS}},
		KeySchema:            []types.KeySchemaElement{{AttributeName: new(tableKey), KeyType: types.KeyTypeHash}},
	})
	if err != nil {
		return err
	}
	return enableExpiry(ctx, client, name)
}

func enableExpiry(ctx context.Context, client *dynamodb.Client, name string) error {
	active := dynamodb.NewTableExistsWaiter(client, func(o *dynamodb.TableExistsWaiterOptions) {
		o.MinDelay, o.MaxDelay = time.Second, 5*time.Second
	})
	if err := active.Wait(ctx, &dynamodb.DescribeTableInput{TableName: &name}, 5*time.Minute); err != nil {
		return err
	}
	_, err := client.UpdateTimeToLive(ctx, &dynamodb.UpdateTimeToLiveInput{
		TableName:               &name,
		TimeToLiveSpecification: &types.TimeToLiveSpecification{AttributeName: new(tableExpiry), Enabled: new(true)},
	})
	return err
}
