package main

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
)

// serve listens on loopback until ctx ends, and returns the URL.
func (r *rig) serve(ctx context.Context, handler http.Handler) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)          // a consumer is killed in the middle of its calls
	context.AfterFunc(ctx, func() { _ = server.Config.Close() }) // the server's own Close would wait for long polls
	if !r.workload.tls {
		server.Start()
		return server.URL
	}
	server.StartTLS()
	file := filepath.Join(r.dir, "certificate.pem") // every such server has the same one
	r.env = []string{"SSL_CERT_FILE=" + file, "NODE_EXTRA_CA_CERTS=" + file}
	if err := os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		r.abort(err)
	}
	return server.URL
}
