package forward

import "syscall"

// endWithParent keeps a killed worker's command from running on beside the
// next delivery of its message.
func endWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGTERM }
