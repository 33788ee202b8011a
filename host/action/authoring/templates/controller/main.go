package main

import (
	"kubehost.dev/sdk/controller"
	"kubehost.dev/sdk/kube"
	"kubehost.dev/sdk/kubehost"
	"kubehost.dev/sdk/meta"
)

// Input is what plugin.yaml describes under input.
type Input struct{}

func watches(Input) controller.Watches {
	return controller.Watches{Of: []controller.Watch{
		{Kind: kubehost.ConfigMaps, LabelSelector: "example.com/greet", Map: controller.Self},
		{Kind: kubehost.ConfigMaps, LabelSelector: "example.com/greeting", Map: controller.Owner},
	}}
}

func reconcile(_ Input, key kubehost.Ref) (controller.Next, error) {
	person, err := kube.Get[kubehost.ConfigMap](key)
	if person == nil || meta.IsDeleting(person.Object) {
		return controller.Next{}, err
	}
	greeting := kubehost.ConfigMap{
		Object: meta.Owned(person.Object, kubehost.ConfigMaps, key.Name+"-greeting"),
		Data:   map[string]string{"message": "Hello, " + key.Name + "!"},
	}
	greeting.Metadata.Labels = map[string]string{"example.com/greeting": "true"}
	_, err = kube.Apply(greeting)
	return controller.Next{}, err
}

func init() { controller.Register(watches, reconcile) }

// The host calls what is registered, and never main.
func main() {}
