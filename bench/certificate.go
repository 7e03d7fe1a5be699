package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"time"
)

// useTLS gives the trial's servers a new certificate, and has the consumer trust it.
func (r *rig) useTLS() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "sqsward benchmark"
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(r.scratch, "*.pem")
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	r.tls = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
	r.env = []string{"SSL_CERT_FILE=" + file.Name(), "NODE_EXTRA_CA_CERTS=" + file.Name()}
	return pem.Encode(file, &pem.Block{Type: "CERTIFICATE", Bytes: der})
}
