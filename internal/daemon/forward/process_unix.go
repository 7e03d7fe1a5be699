//go:build unix

package forward

import (
	"os"
	"syscall"
	"time"
)

// ownProcessGroup puts a command in a session of its own. A terminal's Ctrl-C
// then reaches only the worker, which lets the command finish, and a prompt for
// a password fails instead of hanging.
func ownProcessGroup() *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Setsid: true}
	endWithParent(attributes)
	return attributes
}

// stopProcessGroup returns once the command and all that it started are gone,
// or have been sent SIGKILL.
func stopProcessGroup(leader *os.Process) {
	const pollInterval = 20 * time.Millisecond
	group := -leader.Pid
	_ = syscall.Kill(group, syscall.SIGTERM) // it may have just ended
	for deadline := time.Now().Add(killDelay); time.Now().Before(deadline); time.Sleep(pollInterval) {
		if syscall.Kill(group, 0) != nil {
			return
		}
	}
	_ = syscall.Kill(group, syscall.SIGKILL)
}
