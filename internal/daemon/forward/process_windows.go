package forward

import (
	"os"
	"syscall"
)

// ownProcessGroup keeps the console's Ctrl-C from the command.
func ownProcessGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// stopProcessGroup ends the command alone, and at once: Windows has no SIGTERM.
func stopProcessGroup(leader *os.Process) { _ = leader.Kill() }
