package abi

// The host asks for the memory of a reply while it is still inside the call, where the component
// may call nothing. Go's allocator might start the collector, which reads the clock. So replies go
// into chunks outside the heap, are copied out, and make room for the next.

const smallestChunk = 64 << 10

type chunk struct {
	start, end uintptr
}

type arena struct {
	// Each is at least twice the one before, so these are enough for 4 GiB.
	chunks  [20]chunk
	count   int
	current int
	used    uintptr
}

var replies arena

func (a *arena) reset() {
	a.current = 0
	a.used = 0
}

// take gives the address of this many bytes, aligned for any type.
//
//go:nosplit
func (a *arena) take(size uintptr) uintptr {
	size = (size + 7) &^ 7
	next := uintptr(smallestChunk)
	for ; a.current < a.count; a.current++ {
		chunk := a.chunks[a.current]
		if start := chunk.start + a.used; start+size <= chunk.end {
			a.used += size
			return start
		}
		a.used = 0
		next = 2 * (chunk.end - chunk.start)
	}
	next = max(next, size)
	start := reserve(next)
	a.chunks[a.count] = chunk{start, start + next}
	a.count++
	a.used = size
	return start
}
