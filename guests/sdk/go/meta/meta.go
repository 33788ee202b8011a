// Package meta does what most controllers do with their objects: conditions, Events, owners and
// finalizers.
package meta

import (
	"cmp"
	"slices"
	"time"

	"kubehost.dev/sdk/kube"
	"kubehost.dev/sdk/kubehost"
)

// The statuses of a [Condition].
const (
	True    = "True"
	False   = "False"
	Unknown = "Unknown"
)

// Condition is one entry of status.conditions.
type Condition struct {
	Type               string `json:"type"`
	Status             string `json:"status"`
	Reason             string `json:"reason"`
	Message            string `json:"message"`
	ObservedGeneration int64  `json:"observedGeneration"`
	// [Conditions.Set] fills it in, unless it is given.
	LastTransitionTime string `json:"lastTransitionTime"`
}

// Conditions is the type of status.conditions.
type Conditions []Condition

// Find gives the condition of this type, or nil.
func (c Conditions) Find(kind string) *Condition {
	for index := range c {
		if c[index].Type == kind {
			return &c[index]
		}
	}
	return nil
}

// Set puts in a condition of this object, and tells whether that is a change. It writes nothing.
func (c *Conditions) Set(of kubehost.Object, condition Condition) bool {
	condition.ObservedGeneration = of.Metadata.Generation
	old := c.Find(condition.Type)
	if old != nil && old.Status == condition.Status {
		condition.LastTransitionTime = old.LastTransitionTime
	}
	if condition.LastTransitionTime == "" {
		condition.LastTransitionTime = kubehost.Now().Format(time.RFC3339)
	}
	if old == nil {
		*c = append(*c, condition)
		return true
	}
	isChange := *old != condition
	*old = condition
	return isChange
}

// Event records an Event that `kubectl describe` shows for the object. It needs create for Events.
func Event(about kubehost.Object, reason, message string) error {
	return record(about, "Normal", reason, message)
}

// Warning does the same for something that is wrong.
func Warning(about kubehost.Object, reason, message string) error {
	return record(about, "Warning", reason, message)
}

func record(about kubehost.Object, kind, reason, message string) error {
	now := kubehost.Now().Format(time.RFC3339)
	namespace := about.Metadata.Namespace
	_, err := kube.Create(map[string]any{
		"apiVersion": "v1",
		"kind":       "Event",
		"metadata":   kubehost.Metadata{GenerateName: "event-", Namespace: cmp.Or(namespace, "default")},
		"involvedObject": map[string]string{
			"apiVersion": about.APIVersion,
			"kind":       about.Kind,
			"namespace":  namespace,
			"name":       about.Metadata.Name,
			"uid":        about.Metadata.UID,
		},
		"type":           kind,
		"reason":         reason,
		"message":        message,
		"count":          1,
		"firstTimestamp": now,
		"lastTimestamp":  now,
	})
	return err
}

// Owned gives the head of a new object that this owner controls, in the owner's namespace.
func Owned(owner kubehost.Object, kind kubehost.Kind, name string) kubehost.Object {
	object := kubehost.New(kind.Named(name).In(owner.Metadata.Namespace))
	SetOwner(&object, owner)
	return object
}

// SetOwner makes owner the controller of an object that is yet to be written.
func SetOwner(object *kubehost.Object, owner kubehost.Object) {
	others := slices.DeleteFunc(object.Metadata.OwnerReferences, func(old kubehost.OwnerReference) bool {
		return old.UID == owner.Metadata.UID
	})
	object.Metadata.OwnerReferences = append(others, kubehost.OwnerReference{
		APIVersion: owner.APIVersion,
		Kind:       owner.Kind,
		Name:       owner.Metadata.Name,
		UID:        owner.Metadata.UID,
		Controller: true,
	})
}

// IsDeleting tells whether only finalizers keep the object from being gone.
func IsDeleting(object kubehost.Object) bool {
	return object.Metadata.DeletionTimestamp != ""
}

// AddFinalizer patches the finalizer in, unless it is there, and updates the object.
func AddFinalizer(object *kubehost.Object, finalizer string) error {
	if slices.Contains(object.Metadata.Finalizers, finalizer) {
		return nil
	}
	return writeFinalizers(object, append(slices.Clone(object.Metadata.Finalizers), finalizer))
}

// RemoveFinalizer patches the finalizer out, if it is there, and updates the object.
func RemoveFinalizer(object *kubehost.Object, finalizer string) error {
	at := slices.Index(object.Metadata.Finalizers, finalizer)
	if at < 0 {
		return nil
	}
	return writeFinalizers(object, slices.Delete(slices.Clone(object.Metadata.Finalizers), at, at+1))
}

func writeFinalizers(object *kubehost.Object, finalizers []string) error {
	patch := map[string]any{"metadata": map[string]any{"finalizers": finalizers}}
	// The version keeps this from undoing what another controller has just done to the list.
	patched, err := kube.Patch[kubehost.Object](object, patch, kube.IfVersion(object.Metadata.ResourceVersion))
	if err == nil {
		*object = *patched
	}
	return err
}
