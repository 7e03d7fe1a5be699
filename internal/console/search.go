package console

import (
	"fmt"
	"strings"
	"sync"

	"github.com/sqsward/sqsward/internal/ops"
)

// searchesKept is how many jq searches a snapshot remembers.
const searchesKept = 8

// search is the part of an address that selects letters.
type search struct {
	Cause, Error, Text, Where string
	Payload                   bool
}

func searchOf(r *request) search {
	return search{r.FormValue("cause"), r.FormValue("error"), strings.TrimSpace(r.FormValue("q")), strings.TrimSpace(r.FormValue("where")), r.FormValue("payload") != ""}
}

func listOf(text string) []string {
	if text == "" {
		return nil
	}
	return []string{text}
}

// selection takes a text that is the id of a letter as that.
func (s search) selection(in *snapshot) ops.Selection {
	by := ops.Selection{Causes: listOf(s.Cause), Errors: listOf(s.Error), Contains: listOf(s.Text), Where: s.Where, Payload: s.Payload}
	if s.Text != "" && in.Index(s.Text) >= 0 {
		by.IDs, by.Contains = by.Contains, nil
	}
	return by
}

// searchResult is never changed.
type searchResult struct {
	letters  *ops.Snapshot
	warnings []string
}

func (*searchResult) pinned() bool { return false }

// find remembers the result of a jq condition, which has to parse every body, for
// the search's other pages and its preview.
func (r *request) find(in *snapshot, by ops.Selection, h ops.Hooks) (*ops.Snapshot, error) {
	c := r.console
	if by.Where == "" {
		return c.ops.Search(r.Context(), in.Snapshot, by, h)
	}
	key := fmt.Sprintf("%#v", by)
	result := in.searches.get(key)
	if result == nil {
		result = &searchResult{}
		var mu sync.Mutex
		noting := c.hooks(func(warning string) {
			mu.Lock()
			defer mu.Unlock()
			result.warnings = append(result.warnings, warning)
		})
		var err error
		if result.letters, err = c.ops.Search(r.Context(), in.Snapshot, by, noting); err != nil {
			return nil, err
		}
		in.searches.add(key, 1, result)
	}
	if h.Warn != nil {
		for _, warning := range result.warnings {
			h.Warn("%s", warning)
		}
	}
	return result.letters, nil
}
