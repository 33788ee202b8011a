//go:build !wasm

package abi

// With these a plugin also compiles for its author's machine, so that `go test` can try the
// functions that do not call the host.

func invoke(function string, _ []uint32) uint64 {
	panic(function + " needs the host; try this with `host test`")
}

func reserve(uintptr) uintptr {
	panic("only the host allocates replies")
}
