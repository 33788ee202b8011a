package secret

import (
	"encoding/json"
	"maps"
	"slices"

	"kubehost.dev/sdk/internal/abi"
	"kubehost.dev/sdk/kubehost"
)

// Kind is that of Secrets.
var Kind = kubehost.Kind{APIVersion: "v1", Kind: "Secret"}

// Secret is a Secret to write.
type Secret struct {
	kubehost.Object
	Type      string          `json:"type,omitempty"`
	Immutable bool            `json:"immutable,omitempty"`
	Data      map[string]Part `json:"-"`
}

// Written is what a write did.
type Written struct {
	// The Secret without its data and annotations.
	kubehost.Object
	// Whether it was absent before.
	Created bool
}

func place(secret kubehost.Named) abi.Record {
	return abi.Record{abi.Optional(secret.Ref().Namespace), secret.Ref().Name}
}

func write(function string, secret Secret) (*Written, error) {
	template, err := json.Marshal(secret)
	if err != nil {
		return nil, err
	}
	var data abi.List
	// In one order, so that a recording can be replayed.
	for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
		value, isValue := secret.Data[key].(Value)
		if !isValue {
			value = Join(secret.Data[key])
			defer value.Close()
		}
		if err := value.Err(); err != nil {
			return nil, err
		}
		data = append(data, abi.Record{key, value.handle})
	}
	var created bool
	read := func(reply *abi.Reader) []byte {
		created = reply.Bool()
		return reply.Bytes()
	}
	head, err := abi.Decode[kubehost.Object](abi.Call(function, read, template, data, ""))
	if err != nil {
		return nil, err
	}
	return &Written{*head, created}, nil
}

// Create creates a Secret, unless one of that name exists.
func Create(secret Secret) (*Written, error) {
	return write("secret.create", secret)
}

// Apply applies a Secret server-side.
func Apply(secret Secret) (*Written, error) {
	return write("secret.apply", secret)
}

// Metadata gives a Secret without its data and annotations, or nil if it is absent.
func Metadata(secret kubehost.Named) (*kubehost.Object, error) {
	return abi.Decode[kubehost.Object](abi.Call("secret.metadata", (*abi.Reader).Maybe, place(secret), ""))
}

// Wait waits until a Secret exists. It takes the options timeout, key and gone.
func Wait(secret kubehost.Named, options ...kubehost.Option) (*kubehost.Object, error) {
	return abi.Decode[kubehost.Object](abi.Call("secret.wait", (*abi.Reader).Outcome, place(secret), abi.Options(options)))
}

// Delete deletes a Secret, and tells whether it existed.
func Delete(secret kubehost.Named, options ...kubehost.Option) (bool, error) {
	return abi.Call("secret.delete", (*abi.Reader).Bool, place(secret), abi.Options(options))
}
