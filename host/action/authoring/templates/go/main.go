package main

import (
	"kubehost.dev/sdk/kube"
	"kubehost.dev/sdk/kubehost"
	"kubehost.dev/sdk/report"
	"kubehost.dev/sdk/task"
)

// Input is what plugin.yaml describes under input.
type Input struct {
	Name string `json:"name"`
}

type Output struct {
	Greeted string `json:"greeted"`
}

func run(input Input) (Output, error) {
	greeting := kubehost.ConfigMap{
		Object: kubehost.New(kubehost.ConfigMaps.Named("greeting")),
		Data:   map[string]string{"message": "Hello, " + input.Name + "!"},
	}
	err := report.Step("Greet", func() error {
		_, err := kube.Apply(greeting)
		return err
	})
	return Output{Greeted: input.Name}, err
}

func init() { task.Register(run) }

// The host calls what is registered, and never main.
func main() {}
