package queueinfo

import "slices"

// Admits reports whether the queue with that ARN may use this dead-letter
// queue. No policy admits every queue.
func (p *AllowPolicy) Admits(sourceARN string) bool {
	if p == nil || p.Permission == "allowAll" {
		return true
	}
	return p.Permission == "byQueue" && slices.Contains(p.SourceARNs, sourceARN)
}
