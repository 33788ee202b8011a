// Package kubehost has what all of a plugin's calls share: names, objects, options and errors.
//
// An object is any type that encoding/json turns into one. A struct that embeds [Object] also names
// itself, and works with package meta.
package kubehost

import (
	"errors"
	"fmt"
	"time"

	"kubehost.dev/sdk/internal/abi"
)

// Ref names one object.
type Ref = abi.Ref

// Named is a [Ref], or an object that embeds [Object].
type Named interface {
	Ref() Ref
}

// Kind is a kind of object.
type Kind struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

// Named names an object of this kind: cluster-scoped, or in the run's namespace.
func (k Kind) Named(name string) Ref {
	return Ref{APIVersion: k.APIVersion, Kind: k.Kind, Name: name}
}

// Object is the head of any object.
type Object struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   Metadata `json:"metadata"`
}

// New gives the head of an object that is yet to be written.
func New(named Named) Object {
	ref := named.Ref()
	return Object{ref.APIVersion, ref.Kind, Metadata{Name: ref.Name, Namespace: ref.Namespace}}
}

// Ref names the object.
func (o Object) Ref() Ref {
	return Ref{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Metadata.Namespace, Name: o.Metadata.Name}
}

// Metadata is an object's metadata.
type Metadata struct {
	Name              string            `json:"name,omitempty"`
	GenerateName      string            `json:"generateName,omitempty"`
	Namespace         string            `json:"namespace,omitempty"`
	UID               string            `json:"uid,omitempty"`
	ResourceVersion   string            `json:"resourceVersion,omitempty"`
	Generation        int64             `json:"generation,omitempty"`
	CreationTimestamp string            `json:"creationTimestamp,omitempty"`
	DeletionTimestamp string            `json:"deletionTimestamp,omitempty"`
	Labels            map[string]string `json:"labels,omitempty"`
	Annotations       map[string]string `json:"annotations,omitempty"`
	Finalizers        []string          `json:"finalizers,omitempty"`
	OwnerReferences   []OwnerReference  `json:"ownerReferences,omitempty"`
}

// OwnerReference names an object with which this one is deleted.
type OwnerReference struct {
	APIVersion         string `json:"apiVersion"`
	Kind               string `json:"kind"`
	Name               string `json:"name"`
	UID                string `json:"uid"`
	Controller         bool   `json:"controller,omitempty"`
	BlockOwnerDeletion bool   `json:"blockOwnerDeletion,omitempty"`
}

// ConfigMaps is the kind of a [ConfigMap].
var ConfigMaps = Kind{"v1", "ConfigMap"}

// ConfigMap is a v1 ConfigMap.
type ConfigMap struct {
	Object
	Data map[string]string `json:"data,omitempty"`
}

// Option is one key of a call's options. The files in wit/ list those of each call.
type Option = abi.Option

// With makes any option.
func With(key string, value any) Option {
	if duration, ok := value.(time.Duration); ok {
		value = fmt.Sprintf("%dms", duration.Milliseconds())
	}
	return Option{Key: key, Value: value}
}

// Timeout bounds a wait, or the attempts at an eviction.
func Timeout(timeout time.Duration) Option {
	return With("timeout", timeout)
}

// UID holds a deletion, an eviction or a wait to this very object.
func UID(uid string) Option {
	return With("uid", uid)
}

// Error is a failure from the host, or one of the plugin's own. Wrapping it keeps its reason.
type Error = abi.Error

// The well-known reasons of an [Error]. A server may give others.
const (
	AlreadyExists   = "AlreadyExists"
	Conflict        = "Conflict"
	Denied          = "Denied"
	Forbidden       = "Forbidden"
	Invalid         = "Invalid"
	InvalidInput    = "InvalidInput"
	KindNotServed   = "KindNotServed"
	NotFound        = "NotFound"
	OutcomeUnknown  = "OutcomeUnknown"
	TimedOut        = "Timeout"
	TooManyRequests = "TooManyRequests"
	Unreachable     = "Unreachable"
)

// Errorf makes an error with a reason. [InvalidInput] gives exit code 2 if nothing has been written.
func Errorf(reason, format string, arguments ...any) error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, arguments...)}
}

// Is tells whether an error has this reason.
func Is(err error, reason string) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Reason == reason
}

// Namespace gives the run's namespace.
func Namespace() string {
	var namespace string
	abi.Plain("context.namespace", func(reply *abi.Reader) { namespace = reply.Text() })
	return namespace
}

// DryRun tells whether writes are only pretended.
func DryRun() bool {
	return abi.Plain("context.dry-run", nil) != 0
}

// Now gives the time.
func Now() time.Time {
	return time.UnixMilli(int64(abi.Plain("context.now", nil))).UTC()
}
