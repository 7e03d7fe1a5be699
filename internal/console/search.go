package console

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/sqsward/sqsward/internal/dlq"
	"github.com/sqsward/sqsward/internal/ops"
)

// searchesKept is how many searches a snapshot remembers, for their other pages and their previews.
const searchesKept = 16

// search is the part of an address that selects letters.
type search struct {
	Cause, Error, Source, Release, Text, Where string
	Payload                                    bool
}

func searchOf(r *request) search {
	return search{
		Cause: r.FormValue("cause"), Error: r.FormValue("error"), Source: r.FormValue("source"), Release: r.FormValue("release"),
		Text: strings.TrimSpace(r.FormValue("q")), Where: strings.TrimSpace(r.FormValue("where")), Payload: r.FormValue("payload") != "",
	}
}

// Facets are the parts of the search that links choose, by their names in an address.
func (s search) Facets() map[string]string {
	facets := map[string]string{"cause": s.Cause, "error": s.Error, "source": s.Source, "release": s.Release}
	maps.DeleteFunc(facets, func(_, value string) bool { return value == "" })
	return facets
}

func (s search) key() string { return fmt.Sprintf("%#v", s) }

func listOf(text string) []string {
	if text == "" {
		return nil
	}
	return []string{text}
}

// searchResult is never changed.
type searchResult struct {
	letters  *ops.Snapshot      // nil if there is an error
	groups   func() []dlq.Group // by error
	err      error
	warnings []string
}

// find makes a search, unless the snapshot remembers it.
func (c *Console) find(ctx context.Context, in *snapshot, s search, h ops.Hooks) *searchResult {
	if known := in.searches.get(s.key()); known != nil {
		return known
	}
	var mu sync.Mutex
	result := &searchResult{}
	result.groups = sync.OnceValue(func() []dlq.Group { return result.letters.Groups(dlq.ByError) })
	h.Warn = c.hooks(func(warning string) {
		mu.Lock()
		defer mu.Unlock()
		result.warnings = append(result.warnings, warning)
	}).Warn
	by := ops.Selection{Causes: listOf(s.Cause), Errors: listOf(s.Error), Releases: listOf(s.Release), Sources: listOf(s.Source), Contains: listOf(s.Text), Where: s.Where, Payload: s.Payload}
	if result.letters, result.err = c.ops.Search(ctx, in.Snapshot, by, h); !errors.Is(result.err, context.Canceled) {
		in.searches.add(s.key(), 1, result)
	}
	return result
}

// startSearch is for a jq condition, which has to parse every body. As an operation
// it shows its progress and can be cancelled, and it leads back to the same address.
func (r *request) startSearch(p *lettersPage) error {
	here := r.console.door.home + r.URL.RequestURI()
	return r.start(&operation{Kind: "search", Title: "Search " + p.Snapshot.DLQ, key: here}, p.queue, func(ctx context.Context, h ops.Hooks) (outcome, error) {
		if err := r.console.find(ctx, p.Snapshot, p.Search, h).err; errors.Is(err, context.Canceled) {
			return outcome{}, err
		}
		return outcome{next: here}, nil
	})
}
