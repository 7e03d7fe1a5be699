package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
)

// saveProfile records one of pprof's pages over the window.
func (r *rig) saveProfile(ctx context.Context, address, page, kind string) {
	profile, err := fetch(ctx, fmt.Sprintf("http://%s/debug/pprof/%s?seconds=%.0f", address, page, r.window.Seconds()))
	path := filepath.Join(r.profileDir, r.workload.name+"."+r.consumer.name+"."+kind+".pprof")
	if err := cmp.Or(err, os.MkdirAll(r.profileDir, 0o750), os.WriteFile(path, profile, 0o644)); err != nil {
		r.abort(err)
	}
}

func fetch(ctx context.Context, url string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", url, resp.Status)
	}
	return io.ReadAll(resp.Body)
}
