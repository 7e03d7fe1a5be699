// Package simulation is a test and nothing else: it runs fleets of real workers
// on virtual time through seeded faults, outages, stops and crashes.
package simulation
