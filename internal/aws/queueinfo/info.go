package queueinfo

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

// Info is a queue's attributes at one moment.
type Info struct {
	Address
	URL        string
	Depth      Depth
	Visibility time.Duration
	Retention  time.Duration
	Delay      time.Duration  // before each new message can be received
	KMSKey     string         // empty unless the queue is encrypted with a KMS key
	Redrive    *RedrivePolicy // nil if the queue has no dead-letter queue
	Allow      *AllowPolicy   // nil if any queue may use this one as its dead-letter queue
	Attributes map[string]string
	// Skew is how far SQS's clock is ahead of ours, at least. It is zero if they may agree.
	Skew time.Duration
}

// Depth holds SQS's approximate counts, which can lag by a minute.
type Depth struct {
	Visible  int `json:"visible"`
	InFlight int `json:"in_flight"`
	Delayed  int `json:"delayed"`
}

// Total counts every message in the queue.
func (d Depth) Total() int { return d.Visible + d.InFlight + d.Delayed }

// RedrivePolicy says when SQS dead-letters a message, and where to.
type RedrivePolicy struct {
	DLQ         Address
	MaxReceives int
}

// String is the policy as the RedrivePolicy attribute holds it.
func (p RedrivePolicy) String() string {
	return fmt.Sprintf(`{"deadLetterTargetArn":%q,"maxReceiveCount":%d}`, p.DLQ.ARN(), p.MaxReceives)
}

// AllowPolicy says which queues may name this one as their dead-letter queue.
type AllowPolicy struct {
	Permission string   `json:"redrivePermission"` // allowAll, denyAll or byQueue
	SourceARNs []string `json:"sourceQueueArns,omitempty"`
}

// Admits reports whether the queue with that ARN may use this dead-letter
// queue. No policy admits every queue.
func (p *AllowPolicy) Admits(sourceARN string) bool {
	if p == nil || p.Permission == "allowAll" {
		return true
	}
	return p.Permission == "byQueue" && slices.Contains(p.SourceARNs, sourceARN)
}

// Read fetches a queue's attributes. The SDK's error is returned as it is.
func Read(ctx context.Context, client *sqs.Client, queueURL string) (Info, error) {
	asked := time.Now()
	out, err := client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
		QueueUrl:       &queueURL,
		AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll},
	})
	if err != nil {
		return Info{}, err
	}
	info, err := parse(queueURL, out.Attributes)
	// The header Date is in whole seconds, and was written while we waited.
	if date, ok := awsmiddleware.GetServerTime(out.ResultMetadata); ok {
		info.Skew = max(time.Until(date), 0) + min(date.Add(time.Second).Sub(asked), 0)
	}
	return info, err
}

// URL looks up the URL of a queue in the client's Region. An address without
// an account means the caller's own.
func URL(ctx context.Context, client *sqs.Client, queue Address) (string, error) {
	in := &sqs.GetQueueUrlInput{QueueName: &queue.Name}
	if queue.Account != "" {
		in.QueueOwnerAWSAccountId = &queue.Account
	}
	out, err := client.GetQueueUrl(ctx, in)
	if err != nil {
		return "", err
	}
	if out.QueueUrl == nil {
		return "", fmt.Errorf("the response to sqs:GetQueueUrl for %s has no URL, so it is not from SQS; check the endpoint and any proxy", queue.Name)
	}
	return *out.QueueUrl, nil
}

// Find looks a queue up and reads it.
func Find(ctx context.Context, client *sqs.Client, queue Address) (Info, error) {
	queueURL, err := URL(ctx, client, queue)
	if err != nil {
		return Info{}, err
	}
	return Read(ctx, client, queueURL)
}

// Sources lists the URLs of the queues whose dead letters go to dlqURL.
func Sources(ctx context.Context, client *sqs.Client, dlqURL string) ([]string, error) {
	var urls []string
	// Without a page size SQS returns no token, and the list is cut short.
	pages := sqs.NewListDeadLetterSourceQueuesPaginator(client, &sqs.ListDeadLetterSourceQueuesInput{QueueUrl: &dlqURL},
		func(o *sqs.ListDeadLetterSourceQueuesPaginatorOptions) { o.Limit = 1000 })
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		urls = append(urls, page.QueueUrls...)
	}
	return urls, nil
}

// FedBy names a queue whose dead letters go to this one, for people often name
// a dead-letter queue in place of its source. It is empty if there is none, or
// if the look-up is not allowed.
func FedBy(ctx context.Context, client *sqs.Client, queueURL string) string {
	if sources, _ := Sources(ctx, client, queueURL); len(sources) > 0 {
		return path.Base(sources[0])
	}
	return ""
}

func parse(queueURL string, attributes map[string]string) (Info, error) {
	address, err := ParseARN(attributes["QueueArn"])
	if err != nil {
		return Info{}, fmt.Errorf("attributes of %s: %w", queueURL, err)
	}
	number := func(name string) int {
		n, _ := strconv.Atoi(attributes[name]) // an absent count is zero
		return n
	}
	info := Info{
		Address: address,
		URL:     queueURL,
		Depth: Depth{
			Visible:  number("ApproximateNumberOfMessages"),
			InFlight: number("ApproximateNumberOfMessagesNotVisible"),
			Delayed:  number("ApproximateNumberOfMessagesDelayed"),
		},
		Visibility: time.Duration(number("VisibilityTimeout")) * time.Second,
		Retention:  time.Duration(number("MessageRetentionPeriod")) * time.Second,
		Delay:      time.Duration(number("DelaySeconds")) * time.Second,
		KMSKey:     attributes["KmsMasterKeyId"],
		Attributes: attributes,
	}
	if text := attributes["RedrivePolicy"]; text != "" {
		if info.Redrive, err = parseRedrivePolicy(text); err != nil {
			return Info{}, fmt.Errorf("redrive policy of %s: %w", address.Name, err)
		}
	}
	if text := attributes["RedriveAllowPolicy"]; text != "" {
		if err := json.Unmarshal([]byte(text), &info.Allow); err != nil {
			return Info{}, fmt.Errorf("redrive allow policy of %s: %w", address.Name, err)
		}
	}
	return info, nil
}

func parseRedrivePolicy(text string) (*RedrivePolicy, error) {
	var policy struct {
		Target string      `json:"deadLetterTargetArn"`
		Count  json.Number `json:"maxReceiveCount"` // comes quoted or bare
	}
	if err := json.Unmarshal([]byte(text), &policy); err != nil {
		return nil, err
	}
	dlq, err := ParseARN(policy.Target)
	if err != nil {
		return nil, err
	}
	count, err := strconv.Atoi(policy.Count.String())
	if err != nil {
		return nil, fmt.Errorf("maxReceiveCount %q is not a whole number", policy.Count)
	}
	return &RedrivePolicy{DLQ: dlq, MaxReceives: count}, nil
}
