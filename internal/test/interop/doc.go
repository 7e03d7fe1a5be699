// Package interop tests the sqsward binary against programs that other people
// wrote, which keeps the project's own emulator honest. The tests have the
// build tag interop; scripts/interop installs what they need and runs them.
package interop
