package worker

// crew runs calls on goroutines that it keeps. A call through the SDK needs a
// deep stack, which a new goroutine would have to grow each time. In the
// benchmark's instant workload this saves about 10% of the CPU time a message
// (149 µs against 167, medians of eight interleaved rounds on a busy machine).
type crew struct {
	tasks     chan func()
	dismissed <-chan struct{}
}

func newCrew(dismissed <-chan struct{}) crew {
	return crew{tasks: make(chan func()), dismissed: dismissed}
}

// run never waits: if nobody is free, the crew grows.
func (c crew) run(task func()) {
	select {
	case c.tasks <- task:
	default:
		go c.serve(task)
	}
}

func (c crew) serve(task func()) {
	for {
		task()
		select {
		case task = <-c.tasks:
		case <-c.dismissed:
			return
		}
	}
}
