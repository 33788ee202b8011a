package task

import "kubehost.dev/sdk/internal/abi"

//go:wasmexport kubehost:plugin/runner@1.0.0#run
func run(start, length uint32) uint32 {
	input := abi.Argument(start, length)
	return abi.Answer(func() (any, error) { return registered(input) })
}
