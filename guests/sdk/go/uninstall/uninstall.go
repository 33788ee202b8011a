// Package uninstall gives a task a step that runs before the host deletes the release's members.
package uninstall

import (
	"errors"

	"kubehost.dev/sdk/internal/abi"
)

var registered = func([]byte) error {
	return errors.New("the plugin does not call uninstall.Register in an init function")
}

// Register says what the step does. Call it in an init function.
func Register[Input any](step func(Input) error) {
	registered = func(text []byte) error {
		input, err := abi.Input[Input](text)
		if err != nil {
			return err
		}
		return step(input)
	}
}
