package uninstall

import "kubehost.dev/sdk/internal/abi"

//go:wasmexport kubehost:plugin/uninstaller@1.0.0#uninstall
func uninstall(start, length uint32) uint32 {
	input := abi.Argument(start, length)
	return abi.Answer(func() (any, error) { return nil, registered(input) })
}
