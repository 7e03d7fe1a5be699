package sqssim

import (
	"container/list"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sqsward/sqsward/internal/emulator/wire"
)

const (
	maxNameLength = 80
	maxTags       = 50
	maxPage       = 1000
	// cooldown follows the deletion of a queue, and a purge.
	cooldown = time.Minute
)

var plainName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func checkQueueName(name string, fifo bool) *wire.Error {
	stem, suffixed := strings.CutSuffix(name, ".fifo")
	switch {
	case suffixed == fifo && len(name) <= maxNameLength && plainName.MatchString(stem):
		return nil
	case fifo:
		return invalid("The name of a FIFO queue can only include alphanumeric characters, hyphens, or underscores, must end with .fifo suffix and be 1 to 80 in length.")
	default:
		return invalid("Can only include alphanumeric characters, hyphens, or underscores. 1 to 80 in length")
	}
}

func (s *Service) createQueue(in *input) (any, *wire.Error) {
	name, fifo := in.QueueName, strings.EqualFold(in.Attributes["FifoQueue"], "true")
	if err := checkQueueName(name, fifo); err != nil {
		return nil, err
	}
	if at, ok := s.deletedAt[name]; ok && s.now < at+cooldown {
		return nil, legacyError("QueueDeletedRecently", "You must wait 60 seconds after deleting a queue before you can create another with the same name.")
	}
	q := s.newQueue(name, in.request.Region, fifo)
	if err := q.configure(in.Attributes); err != nil {
		return nil, err
	}
	if _, err := q.tag(in); err != nil {
		return nil, err
	}
	existing := s.queues[name]
	if existing == nil {
		s.queues[name], existing = q, q
	}
	for _, key := range slices.Sorted(maps.Keys(in.Attributes)) {
		if existing.attributes[key] != q.attributes[key] {
			return nil, &wire.Error{
				Code: "QueueAlreadyExists", Type: "QueueNameExists",
				Message: "A queue already exists with the same name and a different value for attribute " + key,
			}
		}
	}
	return object{"QueueUrl": QueueURL(in.request.BaseURL, name)}, nil
}

func (s *Service) newQueue(name, region string, fifo bool) *queue {
	start := s.now.Truncate(s.opts.AlarmPeriod)
	return &queue{
		service:   s,
		id:        s.rand.Uint64(),
		name:      name,
		arn:       wire.ARN("sqs", region, name),
		fifo:      fifo,
		settings:  settings{attributes: defaultAttributes(fifo)},
		tags:      map[string]string{},
		quota:     wire.Quota{},
		createdAt: s.now,
		groups:    map[string]*list.List{},
		received:  map[uint64]*message{},
		counts:    lagged[depth]{lag: s.opts.CountLag},
		metrics:   metrics{current: period{start: start}, periodEnd: start + s.opts.AlarmPeriod, lastActive: s.now},
	}
}

func (s *Service) getQueueURL(in *input) (any, *wire.Error) {
	if owner := in.QueueOwnerAWSAccountID; s.queues[in.QueueName] == nil || (owner != "" && owner != wire.Account) {
		return nil, errNoQueue
	}
	return object{"QueueUrl": QueueURL(in.request.BaseURL, in.QueueName)}, nil
}

func (s *Service) listQueues(in *input) (any, *wire.Error) {
	return s.page(in, "QueueUrls", func(q *queue) bool { return strings.HasPrefix(q.name, in.QueueNamePrefix) })
}

func (q *queue) listSources(in *input) (any, *wire.Error) {
	out, err := q.service.page(in, "queueUrls", func(source *queue) bool { return source.deadLetterARN == q.arn })
	if err == nil && out["queueUrls"] == nil {
		out["queueUrls"] = []string{}
	}
	return out, err
}

// page lists the URLs of matching queues. Only a caller who sets MaxResults
// learns that there are more.
func (s *Service) page(in *input, field string, match func(*queue) bool) (object, *wire.Error) {
	limit := valueOr(in.MaxResults, maxPage)
	if limit < 1 || limit > maxPage {
		return nil, invalidValue("MaxResults", limit, "MaxResults must be an integer between 1 and 1000.")
	}
	out := object{}
	var urls []string
	for _, name := range slices.Sorted(maps.Keys(s.queues)) {
		if name < in.NextToken || !match(s.queues[name]) {
			continue
		}
		if len(urls) == limit {
			if in.MaxResults != nil {
				out["NextToken"] = name
			}
			break
		}
		urls = append(urls, QueueURL(in.request.BaseURL, name))
		out[field] = urls
	}
	return out, nil
}

func (q *queue) deleteQueue(*input) (any, *wire.Error) {
	q.removeAll()
	q.endPolls()
	delete(q.service.queues, q.name)
	q.service.deletedAt[q.name] = q.service.now
	return nil, nil
}

func (q *queue) purge(*input) (any, *wire.Error) {
	if q.service.now < q.purgedAt+cooldown {
		err := legacyError("PurgeQueueInProgress", "Only one PurgeQueue operation on %s is allowed every 60 seconds.", q.name)
		err.Status = http.StatusForbidden
		return nil, err
	}
	q.purgedAt = q.service.now
	q.removeAll()
	return nil, nil
}

func (q *queue) tag(in *input) (any, *wire.Error) {
	tags := maps.Clone(q.tags)
	maps.Copy(tags, in.Tags)
	if len(tags) > maxTags {
		return nil, invalid("Too many tags added for queue %s.", q.name)
	}
	q.tags = tags
	return nil, nil
}

func (q *queue) untag(in *input) (any, *wire.Error) {
	for _, key := range in.TagKeys {
		delete(q.tags, key)
	}
	return nil, nil
}

func (q *queue) listTags(*input) (any, *wire.Error) {
	if len(q.tags) == 0 {
		return nil, nil
	}
	return object{"Tags": maps.Clone(q.tags)}, nil
}
