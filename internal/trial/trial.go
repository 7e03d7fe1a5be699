// Package trial lets dlq try run a handler as the worker does, without adding to
// the worker's public API.
package trial

// Run is set by package worker, whose types cannot be named here. It is a
// func(context.Context, worker.Config, worker.Message) error.
var Run any
