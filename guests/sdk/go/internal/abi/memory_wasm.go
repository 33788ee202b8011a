package abi

import "unsafe"

// It takes memory that Go's allocator will never use. Linking to it needs -checklinkname=0.
//
//go:linkname sbrk runtime.sbrk
func sbrk(size uintptr) unsafe.Pointer

// Until then, what is allocated is the state of the WASI adapter, which must stay.
var hasStarted bool

func init() {
	hasStarted = true
}

//go:nosplit
func reserve(size uintptr) uintptr {
	return uintptr(sbrk(size))
}

// The host never resizes, as it writes its strings in UTF-8 already.
//
//go:wasmexport cabi_realloc
//go:nosplit
func allocate(_, _, _, size uint32) uint32 {
	if !hasStarted {
		return uint32(reserve(uintptr(size)))
	}
	return uint32(replies.take(uintptr(size)))
}
