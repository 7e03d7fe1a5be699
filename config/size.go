package config

import "github.com/sqsward/sqsward/internal/text/human"

// Size is a number of bytes, written as 4096, 64KiB or 1.5MB.
type Size int64

// String gives the size in the largest binary unit that keeps it whole.
func (s Size) String() string { return human.FormatSize(int64(s)) }
