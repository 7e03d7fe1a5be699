package demo

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

const maxReceives = 4

// kind is the orders of one country in the story, and what should come of each before the fix.
type kind struct {
	name, country, answer string
	count, calls          int
	cause                 string // of its dead letter; empty if it succeeds
}

var kinds = []kind{
	{"fine", "DE", "200", 20, 1, ""},
	{"rejected", "HR", "400", 18, 1, "http-400"},
	{"broken", "CH", "500", 1, maxReceives, "http-500"},
	{"slow", "MT", "too late", 1, maxReceives, "timeout"},
	{"flaky", "IT", "502 three times, then 200", 1, 4, ""},
	{"limited", "ES", "429 six times, then 200", 1, 7, ""},
}

// doomed counts the orders that should be dead-lettered, but at most so many of a kind.
func doomed(most int) (dead int) {
	for _, k := range kinds {
		if k.cause != "" {
			dead += min(k.count, most)
		}
	}
	return dead
}

// kindOf names the kind of a message that the shop has seen.
func (s *shop) kindOf(messageID string) string {
	for _, k := range kinds {
		if len(s.callsWith(func(c call) bool { return c.messageID == messageID && c.Country == k.country })) > 0 {
			return k.name
		}
	}
	return ""
}

// messagesSeen counts a redriven order again, as it has a new message id.
func (s *shop) messagesSeen() int {
	seen := map[string]bool{}
	for _, c := range s.callsWith(func(call) bool { return true }) {
		seen[c.messageID] = true
	}
	return len(seen)
}

// wantCalls checks that each order of a kind had so many calls that shipped it, or that did not.
func (s *shop) wantCalls(k kind, shipped bool, want int) error {
	calls := s.callsWith(func(c call) bool { return c.Country == k.country && c.shipped == shipped })
	each := map[json.Number]int{}
	for _, c := range calls {
		each[c.ID]++
	}
	if counts := slices.Collect(maps.Values(each)); len(calls) != want*k.count || slices.ContainsFunc(counts, func(n int) bool { return n != want }) {
		return fmt.Errorf("the %d %s orders had %v calls with shipped=%t, not %d each", k.count, k.name, counts, shipped, want)
	}
	return nil
}
