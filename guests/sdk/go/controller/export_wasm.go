package controller

import "kubehost.dev/sdk/internal/abi"

//go:wasmexport kubehost:plugin/reconciler@1.0.0#watches
func watches(start, length uint32) uint32 {
	input := abi.Argument(start, length)
	return abi.Answer(func() (any, error) { return declare(input) })
}

//go:wasmexport kubehost:plugin/reconciler@1.0.0#reconcile
func reconcile(start, length, keyStart, keyLength uint32) uint32 {
	input := abi.Argument(start, length)
	key := abi.Argument(keyStart, keyLength)
	return abi.Answer(func() (any, error) { return act(input, key) })
}
