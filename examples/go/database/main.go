// A controller that runs a PostgreSQL server for each Database. It never sees the password.
package main

import (
	"kubehost.dev/sdk/controller"
	"kubehost.dev/sdk/kube"
	"kubehost.dev/sdk/kubehost"
	"kubehost.dev/sdk/meta"
	"kubehost.dev/sdk/secret"
)

const finalizer = "example.com/data"

func watches(struct{}) controller.Watches {
	return controller.Watches{Of: []controller.Watch{
		{Kind: databases, Map: controller.Self},
		{Kind: kubehost.ConfigMaps, Map: controller.Reference("/spec/settings")},
		{Kind: secret.Kind, Map: controller.Owner},
		{Kind: services, Map: controller.Owner},
		{Kind: statefulSets, Map: controller.Owner},
	}}
}

func reconcile(_ struct{}, key kubehost.Ref) (next controller.Next, err error) {
	db, err := kube.Get[Database](key)
	if db == nil {
		return next, err
	}
	if meta.IsDeleting(db.Object) {
		return next, finalize(db)
	}
	if err := meta.AddFinalizer(&db.Object, finalizer); err != nil {
		return next, err
	}
	ready, err := converge(db)
	if err != nil || !db.Status.Conditions.Set(db.Object, ready) {
		return next, err
	}
	if _, err := kube.ApplyStatus(db); err != nil {
		return next, err
	}
	return next, meta.Event(db.Object, ready.Reason, ready.Message)
}

// finalize deletes the data, which has no owner and so would stay.
func finalize(db *Database) error {
	claim := claims.Named("data-" + db.Metadata.Name + "-0")
	if _, err := kube.Delete(claim); err != nil {
		return err
	}
	return meta.RemoveFinalizer(&db.Object, finalizer)
}

// converge writes what a Database is made of, and gives its Ready condition.
func converge(db *Database) (meta.Condition, error) {
	var settings map[string]string
	if name := db.Spec.Settings; name != "" {
		found, err := kube.Get[kubehost.ConfigMap](kubehost.ConfigMaps.Named(name))
		if found == nil {
			return ready(meta.False, "SettingsMissing", "there is no ConfigMap "+name), err
		}
		settings = found.Data
	}
	if _, err := secret.Apply(credentials(db)); err != nil {
		return meta.Condition{}, err
	}
	if _, err := kube.Apply(service(db)); err != nil {
		return meta.Condition{}, err
	}
	server, err := kube.Apply(statefulSet(db, settings))
	if err != nil || !server.isReady() {
		return ready(meta.False, "Starting", "the server is starting"), err
	}
	return ready(meta.True, "Running", "the server is running"), nil
}

func ready(status, reason, message string) meta.Condition {
	return meta.Condition{Type: "Ready", Status: status, Reason: reason, Message: message}
}

// credentials has the host build the URL, from whichever password the Secret keeps.
func credentials(db *Database) secret.Secret {
	password := secret.Generate(24)
	address := db.Metadata.Name + "." + db.Metadata.Namespace + ".svc:5432"
	return secret.Secret{
		Object: meta.Owned(db.Object, secret.Kind, db.secretName()),
		Data: map[string]secret.Part{
			"username": "app",
			"password": password,
			"url":      secret.Join("postgres://app:", secret.URLEncoded(password), "@"+address+"/app"),
		},
	}
}

func init() { controller.Register(watches, reconcile) }

func main() {}
