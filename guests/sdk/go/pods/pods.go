// Package pods evicts Pods, and reads their logs.
package pods

import (
	"time"

	"kubehost.dev/sdk/internal/abi"
	"kubehost.dev/sdk/kubehost"
)

// Kind is that of Pods.
var Kind = kubehost.Kind{APIVersion: "v1", Kind: "Pod"}

// GracePeriod takes the place of an evicted Pod's own.
func GracePeriod(period time.Duration) kubehost.Option {
	return kubehost.With("gracePeriod", period)
}

// Evict asks for a Pod's deletion, and tells whether it existed. A disruption budget refuses with
// [kubehost.TooManyRequests], unless [kubehost.Timeout] has the host try again.
func Evict(pod kubehost.Named, options ...kubehost.Option) (bool, error) {
	ref := pod.Ref()
	return abi.Call("pods.evict", (*abi.Reader).Bool, abi.Optional(ref.Namespace), ref.Name, abi.Options(options))
}

// Previous asks for the log of the run before the present one.
var Previous = kubehost.With("previous", true)

// Container says whose log to read, if the Pod has several.
func Container(name string) kubehost.Option {
	return kubehost.With("container", name)
}

// Tail says how many lines to read, in place of 1,000.
func Tail(lines int) kubehost.Option {
	return kubehost.With("tailLines", lines)
}

// Log gives the end of a container's log.
func Log(pod kubehost.Named, options ...kubehost.Option) (string, error) {
	ref := pod.Ref()
	return abi.Call("pods.log", (*abi.Reader).Text, abi.Optional(ref.Namespace), ref.Name, abi.Options(options))
}
