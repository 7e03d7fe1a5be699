package workconfig

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"io"
	"os"

	"github.com/sqsward/sqsward/internal/text/textfile"
)

const maxFileSize = 16 << 20

func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(file), maxFileSize+1))
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s is over %d MiB; check that it is the right file", path, maxFileSize>>20)
	}
	return text, err
}

// authorities adds a file's certificates to the system's. It is nil for no file.
func authorities(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool() // a bare image has none
	}
	// PEM allows no indent, which a certificate copied out of YAML has.
	var pem []byte
	for line := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		pem = append(append(pem, bytes.TrimSpace(line)...), '\n')
	}
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s has no PEM certificate; a binary one converts with openssl x509 -inform der", path)
	}
	return pool, nil
}
