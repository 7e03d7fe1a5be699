package queueinfo

import "strings"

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
