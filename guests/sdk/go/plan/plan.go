// Package plan proposes objects that a task could not know beforehand, and writes them once they are
// agreed to. It needs the rule plan.
package plan

import (
	"encoding/json"
	"fmt"

	"kubehost.dev/sdk/internal/abi"
	"kubehost.dev/sdk/kubehost"
)

// Release is what a task may know of its release.
type Release struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// From 1.
	Revision int  `json:"revision"`
	Upgrade  bool `json:"upgrade"`
	// 64 hex digits, for all that is to be random.
	Seed string `json:"seed"`
	// In milliseconds since 1970.
	Now int64 `json:"now"`
}

// Package says what the task installs.
func Package(name, version string) kubehost.Option {
	return kubehost.With("package", map[string]string{"name": name, "version": version})
}

// Open gives facts about the release. Call it before [Lookup].
func Open(options ...kubehost.Option) (*Release, error) {
	return abi.Decode[Release](abi.Call("plan.open", (*abi.Reader).Bytes, abi.Options(options)))
}

// Served gives each API version, as in apps/v1, and each kind, as in apps/v1/Deployment.
func Served() ([]string, error) {
	return abi.Call("plan.served", abi.Each((*abi.Reader).Text), "")
}

// Lookup gives the named object, as far as the task may see it. Without a name it gives all of the
// kind, and without a namespace it looks in all.
func Lookup[T any](ref kubehost.Ref) ([]T, error) {
	target := abi.Record{ref.APIVersion, ref.Kind, abi.Optional(ref.Namespace), abi.Optional(ref.Name)}
	return abi.DecodeAll[T](abi.Call("plan.lookup", abi.Each((*abi.Reader).Bytes), target, ""))
}

// Item is an object of any kind, or a List of them.
type Item struct {
	Object any
	// Where it comes from, for messages.
	Origin string
	// A hook is no member of the release, and is never pruned.
	Hook bool
}

// Planned is one object that has been agreed to.
type Planned struct {
	// The index of the item that it came from.
	Item   int
	Target kubehost.Ref
	number uint32
}

func readPlanned(r *abi.Reader) Planned {
	return Planned{Item: int(r.Word()), Target: r.Ref()}
}

// Propose has the host check the objects and get consent. If anything is refused, the run ends.
func Propose(items []Item, options ...kubehost.Option) ([]Planned, error) {
	var sent abi.List
	for index, item := range items {
		text, err := json.Marshal(item.Object)
		if err != nil {
			return nil, err
		}
		if item.Origin == "" {
			item.Origin = fmt.Sprint("item ", index)
		}
		sent = append(sent, abi.Record{text, item.Origin, item.Hook})
	}
	agreed, err := abi.Call("plan.propose", abi.Each(readPlanned), sent, abi.Options(options))
	for index := range agreed {
		agreed[index].number = uint32(index)
	}
	return agreed, err
}

func numbers(objects []Planned) abi.List {
	var list abi.List
	for _, object := range objects {
		list = append(list, abi.Record{object.number})
	}
	return list
}

// Apply applies these objects, each after what it needs, and gives what each is called.
func Apply(objects []Planned, options ...kubehost.Option) ([]kubehost.Ref, error) {
	return abi.Call("plan.apply", abi.Each((*abi.Reader).Ref), numbers(objects), abi.Options(options))
}

// Settle waits until these objects are ready.
func Settle(objects []Planned, options ...kubehost.Option) error {
	_, err := abi.Call("plan.settle", (*abi.Reader).Nothing, numbers(objects), abi.Options(options))
	return err
}

// Remove deletes an object if it is the release's own, and tells whether there was one.
func Remove(object Planned) (bool, error) {
	return abi.Call("plan.remove", (*abi.Reader).Bool, object.number, "")
}
