//go:build !unix

package keepalive

import "net"

// canProbe is false where a closed connection cannot be told from an idle one
// without waiting. Every request then takes the fallback.
const canProbe = false

func prober(net.Conn) func() bool { return nil }
