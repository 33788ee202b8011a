// Package task makes a plugin that runs once. Importing it is what makes the plugin a task.
package task

import (
	"errors"

	"kubehost.dev/sdk/internal/abi"
)

var registered = func([]byte) (any, error) {
	return nil, errors.New("the plugin does not call task.Register in an init function")
}

// Register says what the task does. Call it in an init function, since main is never run.
func Register[Input, Output any](run func(Input) (Output, error)) {
	registered = func(text []byte) (any, error) {
		input, err := abi.Input[Input](text)
		if err != nil {
			return nil, err
		}
		return run(input)
	}
}
