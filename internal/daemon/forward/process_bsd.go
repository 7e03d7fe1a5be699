//go:build unix && !linux

package forward

import "syscall"

// endWithParent does nothing, as macOS has no signal for a parent's death.
func endWithParent(*syscall.SysProcAttr) {}
