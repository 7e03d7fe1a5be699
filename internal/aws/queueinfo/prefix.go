package queueinfo

// KeyPrefix sets a queue's claims and checkpoints apart in a shared store.
func (a Address) KeyPrefix() string { return a.Account + "/" + a.Name }
