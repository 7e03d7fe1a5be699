// Package compat tests what later versions must keep: the Go API, the stored
// formats and the direction of imports. See docs/compatibility.md.
package compat
