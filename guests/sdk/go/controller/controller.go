// Package controller makes a plugin that keeps objects in a wanted state. Importing it is what makes
// the plugin a controller. Each call gets a fresh instance, so no variable outlives it.
package controller

import (
	"encoding/json"
	"errors"
	"time"

	"kubehost.dev/sdk/internal/abi"
	"kubehost.dev/sdk/kubehost"
)

// Map says which keys a change to a watched object concerns.
type Map struct {
	value any
}

var (
	// Self marks the one watch whose objects are the keys.
	Self = Map{"self"}
	// Owner is the object's owner.
	Owner = Map{"owner"}
	// SameName is the key of the object's name.
	SameName = Map{"sameName"}
	// All is every key.
	All = Map{"all"}
)

// Reference is the keys that name the object at this JSON pointer, in which * stands for any item.
func Reference(pointer string) Map {
	return Map{map[string]string{"reference": pointer}}
}

// MarshalJSON spells it for the host.
func (m Map) MarshalJSON() ([]byte, error) {
	return json.Marshal(m.value)
}

// Watch is some objects of one kind: by default all in the run's namespace, or in the cluster.
// A watch of Secrets gets no data, and only causes reconciles.
type Watch struct {
	kubehost.Kind
	Map           Map    `json:"map"`
	Namespace     string `json:"namespace,omitempty"`
	AllNamespaces bool   `json:"allNamespaces,omitempty"`
	Name          string `json:"name,omitempty"`
	LabelSelector string `json:"labelSelector,omitempty"`
	FieldSelector string `json:"fieldSelector,omitempty"`
}

// Watches is all that a controller watches.
type Watches struct {
	Of []Watch
	// How often every key is reconciled. Zero means ten minutes.
	Resync time.Duration
}

// Next says when to reconcile a key again. Its zero value means at the next change.
type Next struct {
	After time.Duration
}

var errUnregistered = errors.New("the plugin does not call controller.Register in an init function")

var (
	declare = func([]byte) (any, error) { return nil, errUnregistered }
	act     = func(_, _ []byte) (any, error) { return nil, errUnregistered }
)

// Register says what the controller does. Call it in an init function, since main is never run.
func Register[Input any](watches func(Input) Watches, reconcile func(Input, kubehost.Ref) (Next, error)) {
	declare = func(text []byte) (any, error) {
		input, err := abi.Input[Input](text)
		if err != nil {
			return nil, err
		}
		declared := watches(input)
		return map[string]any{"watches": declared.Of, "resync": unlessZero(declared.Resync)}, nil
	}
	act = func(text, keyText []byte) (any, error) {
		input, err := abi.Input[Input](text)
		key, err := abi.Decode[kubehost.Ref](keyText, err)
		if err != nil {
			return nil, err
		}
		next, err := reconcile(input, *key)
		if next.After == 0 {
			return struct{}{}, err
		}
		return map[string]any{"requeueAfter": unlessZero(next.After)}, err
	}
}

func unlessZero(duration time.Duration) any {
	if duration == 0 {
		return nil
	}
	return kubehost.With("", duration).Value
}
