// Package kube reads and writes objects of any kind but Secret. wit/kube.wit has each call's grant.
package kube

import (
	"encoding/json"

	"kubehost.dev/sdk/internal/abi"
	"kubehost.dev/sdk/kubehost"
)

var (
	// Live makes a read pass a controller's cache by.
	Live = kubehost.With("live", true)
	// AllNamespaces widens a list.
	AllNamespaces = kubehost.With("allNamespaces", true)
	// Status directs a read or a patch to that subresource.
	Status = kubehost.With("subresource", "status")
	// Scale directs a read or a patch to that subresource.
	Scale = kubehost.With("subresource", "scale")
	// JSONPatch says that a patch is a list of [Operation].
	JSONPatch = kubehost.With("type", "json")
	// Strategic makes a patch of a built-in kind merge lists by key.
	Strategic = kubehost.With("type", "strategic")
)

// Labels narrows a list, as `kubectl -l` does.
func Labels(selector string) kubehost.Option {
	return kubehost.With("labelSelector", selector)
}

// Fields narrows a list, as `kubectl --field-selector` does.
func Fields(selector string) kubehost.Option {
	return kubehost.With("fieldSelector", selector)
}

// IfVersion makes a patch fail with Conflict unless this resourceVersion is current.
func IfVersion(version string) kubehost.Option {
	return kubehost.With("resourceVersion", version)
}

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	From  string `json:"from,omitempty"`
	Value any    `json:"value"`
}

// Get reads an object. It gives nil if that is absent.
func Get[T any](named kubehost.Named, options ...kubehost.Option) (*T, error) {
	return abi.Decode[T](abi.Call("kube.get", (*abi.Reader).Maybe, abi.Target(named.Ref()), abi.Options(options)))
}

type page struct {
	items [][]byte
	next  []byte
}

func readPage(reply *abi.Reader) page {
	return page{items: abi.Each((*abi.Reader).Bytes)(reply), next: reply.Maybe()}
}

// List reads objects through all pages. An empty namespace means the run's.
func List[T any](kind kubehost.Kind, namespace string, options ...kubehost.Option) ([]T, error) {
	var all []T
	given := abi.Options(options)
	for {
		page, err := abi.Call("kube.list", readPage, kind.APIVersion, kind.Kind, abi.Optional(namespace), given)
		items, err := abi.DecodeAll[T](page.items, err)
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
		if page.next == nil {
			return all, nil
		}
		given = abi.Options(options, kubehost.With("continue", string(page.next)))
	}
}

func write[T any](function string, object T, options string) (*T, error) {
	text, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	return abi.Decode[T](abi.Call(function, (*abi.Reader).Bytes, text, options))
}

// Create creates an object that the release does not track, and gives it back as stored.
func Create[T any](object T, options ...kubehost.Option) (*T, error) {
	return write("kube.create", object, abi.Options(options))
}

// Apply applies an object server-side, and gives it back as stored.
func Apply[T any](object T, options ...kubehost.Option) (*T, error) {
	return write("kube.apply", object, abi.Options(options))
}

// ApplyStatus applies an object's status. If it has a resourceVersion, that must be current.
func ApplyStatus[T any](object T, options ...kubehost.Option) (*T, error) {
	return write("kube.apply", object, abi.Options(options, Status))
}

// ApplyAll applies objects concurrently, Namespaces and CRDs first, and gives their heads.
func ApplyAll[T any](objects []T, options ...kubehost.Option) ([]kubehost.Object, error) {
	var texts abi.List
	for _, object := range objects {
		text, err := json.Marshal(object)
		if err != nil {
			return nil, err
		}
		texts = append(texts, abi.Record{text})
	}
	read := abi.Each((*abi.Reader).Bytes)
	return abi.DecodeAll[kubehost.Object](abi.Call("kube.apply-all", read, texts, abi.Options(options)))
}

// Patch changes an object, and gives it back as stored. By default the patch is a merge patch.
func Patch[T any](named kubehost.Named, patch any, options ...kubehost.Option) (*T, error) {
	text, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	target := abi.Target(named.Ref())
	return abi.Decode[T](abi.Call("kube.patch", (*abi.Reader).Bytes, target, text, abi.Options(options)))
}

// Delete asks for an object's deletion, and tells whether it existed.
func Delete(named kubehost.Named, options ...kubehost.Option) (bool, error) {
	return abi.Call("kube.delete", (*abi.Reader).Bool, abi.Target(named.Ref()), abi.Options(options))
}

// Owns tells whether the object exists, and this release brought it into being.
func Owns(named kubehost.Named) (bool, error) {
	return abi.Call("kube.owns", (*abi.Reader).Bool, abi.Target(named.Ref()), "")
}

// Serves tells whether the server serves a kind.
func Serves(kind kubehost.Kind) (bool, error) {
	return abi.Call("kube.serves", (*abi.Reader).Bool, kind.APIVersion, kind.Kind, "")
}

// Version is that of the API server.
type Version struct {
	Major      string `json:"major"`
	Minor      string `json:"minor"`
	GitVersion string `json:"gitVersion"`
}

// ServerVersion gives the server's version.
func ServerVersion() (*Version, error) {
	return abi.Decode[Version](abi.Call("kube.server-version", (*abi.Reader).Bytes, ""))
}
