package queueinfo

import (
	"context"
	"path"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

// FedBy names a queue whose dead letters go to this one, for people often name
// a dead-letter queue in place of its source. It is empty if there is none, or
// if the look-up is not allowed.
func FedBy(ctx context.Context, client *sqs.Client, queueURL string) string {
	if sources, _ := Sources(ctx, client, queueURL); len(sources) > 0 {
		return path.Base(sources[0])
	}
	return ""
}
