package provision

import (
	"cmp"
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/sqsward/sqsward/alarms"
	"github.com/sqsward/sqsward/internal/aws/queueinfo"
)

// Footprint is the resources that one queue's commands touch once it is set up.
type Footprint struct {
	source            queueinfo.Address // a part that is not known is *
	dlq               string
	sharers           []string
	sourceKey, dlqKey string
	alarms            *alarms.Config
	found             bool
}

// Footprint goes by the spec alone. The Region may be empty.
func (s Spec) Footprint(region string) (Footprint, error) { return s.footprint(found{}, region) }

// ReadFootprint also takes the account, DLQ and keys of queues that exist.
func (s Spec) ReadFootprint(ctx context.Context, client *sqs.Client) (Footprint, error) {
	now, err := s.find(ctx, client)
	if err != nil {
		return Footprint{}, err
	}
	return s.footprint(now, client.Options().Region)
}

func (s Spec) footprint(now found, region string) (Footprint, error) {
	l, err := s.layout(now)
	if err != nil {
		return Footprint{}, err
	}
	f := Footprint{
		source: s.Queue, dlq: l.dlq.name, sharers: now.sharers, alarms: l.alarms,
		sourceKey: l.source.attributes[attributeKMSKey], dlqKey: l.dlq.attributes[attributeKMSKey],
	}
	if now.source != nil {
		f.source, f.sourceKey = now.source.Address, cmp.Or(f.sourceKey, now.source.KMSKey)
	}
	if now.dlq != nil {
		f.dlqKey, f.source.Account = cmp.Or(f.dlqKey, now.dlq.KMSKey), now.dlq.Account
	}
	f.found = now.source != nil || (s.Queue.Name == "" && now.dlq != nil)
	f.source.Region = cmp.Or(f.source.Region, region, "*")
	f.source.Account = cmp.Or(f.source.Account, "*")
	f.source.Partition = cmp.Or(f.source.Partition, partitionOf(f.source.Region))
	return f, nil
}

// Found reports whether the queue was read, and not guessed at.
func (f Footprint) Found() bool { return f.found }

// Exact reports whether the account and Region are known.
func (f Footprint) Exact() bool { return f.source.Account != "*" && f.source.Region != "*" }

func (f Footprint) arn(service, resource string) string {
	return arn.ARN{Partition: f.source.Partition, Service: service, Region: f.source.Region, AccountID: f.source.Account, Resource: resource}.String()
}

func partitionOf(region string) string {
	switch {
	case strings.HasPrefix(region, "cn-"):
		return "aws-cn"
	case strings.HasPrefix(region, "us-gov-"):
		return "aws-us-gov"
	case strings.HasPrefix(region, "eusc-"):
		return "aws-eusc"
	}
	return "aws"
}
