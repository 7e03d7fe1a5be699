package provision

import (
	"context"
	"errors"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/kms/types"
)

// KeyIsMissing reports whether KMS says that there is no such key. SQS takes any
// text as a key, and fails only at the next send.
func KeyIsMissing(ctx context.Context, cfg aws.Config, key string) bool {
	if key == "" || strings.Contains(key, "alias/aws/") { // AWS makes its own on first use
		return false
	}
	_, err := kms.NewFromConfig(cfg).DescribeKey(ctx, &kms.DescribeKeyInput{KeyId: &key})
	_, missing := errors.AsType[*types.NotFoundException](err)
	return missing
}
