//go:build unix

package keepalive

import (
	"errors"
	"net"
	"syscall"
)

const canProbe = true

// prober returns a check, which does not wait, that socket has nothing to read.
func prober(socket net.Conn) func() bool {
	var raw syscall.RawConn
	if s, ok := socket.(syscall.Conn); ok {
		raw, _ = s.SyscallConn() // without one, the socket is not reused
	}
	var scratch [1]byte
	var readErr error
	read := func(fd uintptr) bool {
		_, readErr = syscall.Read(int(fd), scratch[:])
		return true
	}
	return func() bool { return raw != nil && raw.Read(read) == nil && errors.Is(readErr, syscall.EAGAIN) }
}
