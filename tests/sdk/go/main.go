// A task that tries the Go SDK against the real host. Its input chooses what it tries.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"time"

	"kubehost.dev/sdk/files"
	"kubehost.dev/sdk/kube"
	"kubehost.dev/sdk/kubehost"
	"kubehost.dev/sdk/plan"
	"kubehost.dev/sdk/pods"
	"kubehost.dev/sdk/report"
	"kubehost.dev/sdk/secret"
	"kubehost.dev/sdk/task"
	"kubehost.dev/sdk/uninstall"
	"kubehost.dev/sdk/wait"
)

type input struct {
	Way   string       `json:"way"`
	Token secret.Value `json:"token"`
}

var ways = map[string]func(input) (any, error){
	"install": install,
	"day-two": dayTwo,
	"others":  others,
	"lists":   lists,
	"apply": func(input) (any, error) {
		return kube.Apply(kubehost.New(kubehost.ConfigMaps.Named("a").In("elsewhere"))) // is denied
	},
	"throw": func(input) (any, error) {
		panic("out of ideas") // is thrown
	},
	"handle": func(input) (any, error) {
		return fmt.Sprint("password=", secret.Generate(8)), nil
	},
}

// must keeps the ways short: a failure becomes a panic, which names its line.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func install(input) (any, error) {
	release := must(plan.Open(plan.Package("tried", "1")))
	entry := files.Entries()[0]
	text := must(files.Read(entry.Path))
	if entry.Size != uint64(len(text)) {
		return nil, errors.New("the size differs")
	}
	given := must(files.Documents(entry.Path))[0]
	made := must(files.Parse("made", bytes.Replace(text, []byte("given"), []byte("made"), 1)))[0]
	planned := must(plan.Propose([]plan.Item{
		{Object: given.Value, Origin: given.Origin},
		{Object: made.Value},
		{Object: kubehost.New(kubehost.ConfigMaps.Named("hook")), Hook: true},
	}))
	var names []string
	for _, ref := range must(plan.Apply(planned)) {
		names = append(names, ref.Name)
	}
	err := plan.Settle(planned)
	found := must(plan.Lookup[kubehost.Object](kubehost.ConfigMaps.Named("made").In(release.Namespace)))
	return []any{names, len(found), must(plan.Remove(planned[2])), len(must(plan.Served())) > 0}, err
}

func dayTwo(input) (any, error) {
	caKey, key := secret.PrivateKey(), secret.PrivateKey()
	ca := secret.Authority{Key: caKey, Certificate: secret.Certificate(caKey, secret.Profile{CommonName: "ca", IsCA: true})}
	leaf := secret.Certificate(key, secret.Profile{CommonName: "a", Names: []string{"a.test"}, Issuer: &ca})
	must(secret.Apply(secret.Secret{
		Object: kubehost.New(secret.Kind.Named("made")),
		Data: map[string]secret.Part{
			"ca.key":  caKey,
			"tls.key": key,
			"tls.crt": leaf,
			"public":  secret.PublicKey(key),
			"plain":   "text",
			"joined":  secret.Join("a=", secret.URLEncoded("/")),
		},
	}))
	pod := pods.Kind.Named("pod")
	must(kube.Patch[kubehost.Object](pod, []kube.Operation{{Op: "add", Path: "/metadata/labels/a", Value: "b"}}, kube.JSONPatch))
	return []any{string(must(leaf.Reveal())[:10]), must(pods.Log(pod, pods.Tail(1))), must(pods.Evict(pod))}, nil
}

// others makes each call that the other ways leave out.
func others(given input) (any, error) {
	a := kubehost.ConfigMap{Object: kubehost.New(kubehost.ConfigMaps.Named("a")), Data: map[string]string{"k": "v"}}
	s := secret.Secret{Object: kubehost.New(secret.Kind.Named("s")), Data: map[string]secret.Part{"k": given.Token}}
	report.Progress("trying")
	watch := must(wait.Open(wait.Source{Kind: kubehost.ConfigMaps, Name: "a"}))
	defer watch.Close()
	return map[string]any{
		"at first":  len(must(watch.Next())),
		"applied":   must(kube.ApplyAll([]kubehost.ConfigMap{a}))[0].Metadata.Name,
		"change":    must(watch.Next())[0].Name,
		"field":     must(wait.Field[kubehost.ConfigMap](a, "/data/k", "v")).Data["k"],
		"exists":    must(wait.Exists[kubehost.Object](a)).Kind,
		"ready":     must(wait.Ready[kubehost.Object](a)).Kind,
		"timed out": kubehost.Is(second(wait.Condition[kubehost.Object](a, "A", "True", kubehost.Timeout(time.Millisecond))), kubehost.TimedOut),
		"owns":      must(kube.Owns(a)),
		"deleted":   must(kube.Delete(a)) && wait.Gone(a) == nil && must(kube.Get[kubehost.Object](a)) == nil,
		"serves":    must(kube.Serves(pods.Kind)),
		"major":     must(kube.ServerVersion()).Major,
		"created":   must(secret.Create(s)).Created && !given.Token.IsUnchanged(),
		"metadata":  must(secret.Metadata(s)).Kind + must(secret.Wait(s)).Kind,
		"revealed":  len(must(secret.Base64(secret.FromKey(s, "k"), secret.FromBytes([]byte("x"))).Reveal())),
		"no key":    kubehost.Is(secret.FromKey(s, "other").Err(), kubehost.NotFound),
		"removed":   must(secret.Delete(s)),
		"context":   !kubehost.DryRun() && kubehost.Namespace() != "" && kubehost.Now().Year() > 2000,
	}, report.File("out.txt", []byte("text"))
}

func second[T any](_ T, err error) error {
	return err
}

// lists reads the namespace's ConfigMaps again and again, and gives the top of the memory in MiB.
func lists(input) (any, error) {
	var tops []uint64
	for round := range 40 {
		if len(must(kube.List[kubehost.ConfigMap](kubehost.ConfigMaps, ""))) == 0 {
			return nil, errors.New("the list is empty")
		}
		if round == 9 || round == 39 {
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			tops = append(tops, stats.Sys>>20)
		}
	}
	return tops, nil
}

func init() {
	task.Register(func(given input) (any, error) { return ways[given.Way](given) })
	uninstall.Register(func(input) error {
		report.Info("the step has run")
		return nil
	})
}

func main() {}
