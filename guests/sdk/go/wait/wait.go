// Package wait waits for objects. Each wait takes [kubehost.Timeout], which is 20 minutes by
// default, and gives the object as last seen. In a dry run, one that would block gives nil at once.
package wait

import (
	"encoding/json"

	"kubehost.dev/sdk/internal/abi"
	"kubehost.dev/sdk/kubehost"
)

func until[T any](function string, named kubehost.Named, options []kubehost.Option, goal ...any) (*T, error) {
	target := abi.Target(named.Ref())
	return abi.Decode[T](abi.Call(function, (*abi.Reader).Outcome, target, abi.Record(goal), abi.Options(options)))
}

// Exists waits until the object exists.
func Exists[T any](named kubehost.Named, options ...kubehost.Option) (*T, error) {
	return until[T]("wait.exists", named, options)
}

// Ready waits until the object is ready by the kstatus rules.
func Ready[T any](named kubehost.Named, options ...kubehost.Option) (*T, error) {
	return until[T]("wait.ready", named, options)
}

// Condition waits until a condition of the object's current generation has this status.
func Condition[T any](named kubehost.Named, kind, status string, options ...kubehost.Option) (*T, error) {
	return until[T]("wait.condition", named, options, kind, status)
}

// Field waits until the field at a JSON pointer has this value.
func Field[T any](named kubehost.Named, pointer string, value any, options ...kubehost.Option) (*T, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return until[T]("wait.field", named, options, pointer, text)
}

// Gone waits until the object is absent.
func Gone(named kubehost.Named, options ...kubehost.Option) error {
	_, err := until[struct{}]("wait.gone", named, options)
	return err
}

// Source is some objects of one kind: by default all in the run's namespace, or in the cluster.
type Source struct {
	kubehost.Kind
	Namespace     string `json:"namespace,omitempty"`
	AllNamespaces bool   `json:"allNamespaces,omitempty"`
	Name          string `json:"name,omitempty"`
	LabelSelector string `json:"labelSelector,omitempty"`
	FieldSelector string `json:"fieldSelector,omitempty"`
}

// Change is the state of one watched object.
type Change struct {
	// The index of the source that saw it.
	Source    int
	Namespace string
	Name      string
	// It is nil if the object was deleted.
	Object json.RawMessage
}

// Watch follows several objects.
type Watch struct {
	handle uint32
}

// Open starts a watch.
func Open(sources ...Source) (*Watch, error) {
	text, err := json.Marshal(sources)
	if err != nil {
		return nil, err
	}
	handle, err := abi.Call("wait.[static]watch.open", (*abi.Reader).Word, text, "")
	if err != nil {
		return nil, err
	}
	return &Watch{handle}, nil
}

func readChange(r *abi.Reader) Change {
	return Change{Source: int(r.Word()), Namespace: string(r.Maybe()), Name: r.Text(), Object: r.Maybe()}
}

func readUpdate(reply *abi.Reader) []Change {
	if isAssumed := reply.Bool(); isAssumed {
		return nil
	}
	return abi.Each(readChange)(reply)
}

// Next gives at first every object that exists, and then one change a call. In a dry run it gives
// nil where it would block.
func (w *Watch) Next(options ...kubehost.Option) ([]Change, error) {
	return abi.Call("wait.[method]watch.next", readUpdate, w.handle, abi.Options(options))
}

// Close ends the watch.
func (w *Watch) Close() {
	abi.Plain("wait.[resource-drop]watch", nil, w.handle)
}
