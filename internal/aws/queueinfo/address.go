// Package queueinfo reads what SQS says about a queue, and parses the URLs and
// ARNs that name one.
package queueinfo

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

// Address names a queue. A part that its source did not state is empty.
type Address struct {
	Partition string
	Region    string
	Account   string
	Name      string
}

const maxNameLength = 80

var (
	namePattern = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.fifo)?$`)
	// Covers sqs.REGION.…, sqs-fips.REGION.…, VPC endpoints and the legacy REGION.queue.….
	hostPattern = regexp.MustCompile(`(?:^|\.)sqs(?:-fips)?\.([a-z]+(?:-[a-z]+)+-\d+)\.|^([a-z]+(?:-[a-z]+)+-\d+)\.queue\.`)
	// Beside the usual words, NServiceBus has "error" and MassTransit "NAME_error".
	dlqNamePattern = regexp.MustCompile(`(?:^|[^A-Za-z])(?i:dlq)(?:[^a-z]|$)|[a-z]D(?:LQ|lq)|(?i:dead[-_]?letter)|(?:^|_)error(?:\.fifo)?$`)
)

// CheckName reports why SQS would refuse name as a queue name.
func CheckName(name string) error {
	if len(name) > maxNameLength || !namePattern.MatchString(name) {
		return fmt.Errorf("%q is not a queue name: use up to %d letters, digits, - and _, ending in .fifo for a FIFO queue", name, maxNameLength)
	}
	return nil
}

// Parse reads a queue's name, URL or ARN, as a person gave it.
func Parse(queue string) (Address, error) {
	queue = strings.TrimSpace(queue)
	switch {
	case strings.HasPrefix(queue, "arn:"):
		return ParseARN(queue)
	case strings.ContainsAny(queue, "/:"):
		return ParseURL(queue)
	}
	if err := CheckName(queue); err != nil {
		return Address{}, err
	}
	return Address{Name: queue}, nil
}

// ParseURL splits a queue URL. Region is set only if the host names one.
func ParseURL(queueURL string) (Address, error) {
	malformed := fmt.Errorf("%q is not a queue URL: it should look like https://sqs.REGION.amazonaws.com/ACCOUNT/NAME", queueURL)
	u, err := url.Parse(queueURL)
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return Address{}, malformed
	}
	parts := strings.Split(strings.Trim(u.Path, "/"), "/")
	if len(parts) < 2 || CheckName(parts[len(parts)-1]) != nil {
		return Address{}, malformed
	}
	address := Address{Account: parts[len(parts)-2], Name: parts[len(parts)-1]}
	host := strings.ToLower(u.Hostname())
	if match := hostPattern.FindStringSubmatch(host); match != nil {
		address.Region = match[1] + match[2]
	} else if host == "queue.amazonaws.com" { // the legacy host of the first Region
		address.Region = "us-east-1"
	}
	return address, nil
}

// ParseARN splits a queue ARN.
func ParseARN(queueARN string) (Address, error) {
	parsed, err := arn.Parse(queueARN)
	if err != nil || parsed.Service != "sqs" || CheckName(parsed.Resource) != nil {
		return Address{}, fmt.Errorf("%q is not a queue ARN: it should look like arn:aws:sqs:REGION:ACCOUNT:NAME", queueARN)
	}
	return Address{Partition: parsed.Partition, Region: parsed.Region, Account: parsed.AccountID, Name: parsed.Resource}, nil
}

// ARN is the queue's ARN. It needs every part of the address.
func (a Address) ARN() string {
	return arn.ARN{Partition: a.Partition, Service: "sqs", Region: a.Region, AccountID: a.Account, Resource: a.Name}.String()
}

// KeyPrefix sets a queue's claims and checkpoints apart in a shared store.
func (a Address) KeyPrefix() string { return a.Account + "/" + a.Name }

// FIFO goes by the name, because standard queues take group ids too.
func (a Address) FIFO() bool { return strings.HasSuffix(a.Name, ".fifo") }

// Same compares the parts that both addresses state.
func (a Address) Same(b Address) bool {
	agree := func(x, y string) bool { return x == "" || y == "" || x == y }
	return a.Name == b.Name && agree(a.Region, b.Region) && agree(a.Account, b.Account)
}

// NamedLikeDLQ is a guess, for SQS does not know which queues Lambda,
// EventBridge, SNS or a framework fill with their failures.
func (a Address) NamedLikeDLQ() bool { return dlqNamePattern.MatchString(a.Name) }

var startPattern = regexp.MustCompile(`^[A-Za-z0-9_.-]{0,80}$`)

// CanStartName reports whether prefix has only what a queue's name may have.
func CanStartName(prefix string) bool { return startPattern.MatchString(prefix) }
