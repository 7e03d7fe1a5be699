package daemon

import (
	"context"
	"runtime"
)

// heapFloor is added to what Go takes for the live heap. A worker's own is a few
// megabytes, so a busy one would otherwise collect dozens of times a second.
// The block is never touched: it costs only the garbage that it lets pile up.
const heapFloor = 6 << 20

func raiseHeapFloor(_ context.Context, d *Daemon) error {
	ballast := make([]byte, heapFloor)
	d.AtExit(func(context.Context) error {
		runtime.KeepAlive(ballast)
		return nil
	})
	return nil
}
