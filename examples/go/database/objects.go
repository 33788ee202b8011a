package main

import (
	"maps"
	"slices"

	"kubehost.dev/sdk/kubehost"
	"kubehost.dev/sdk/meta"
)

var (
	databases    = kubehost.Kind{APIVersion: "example.com/v1", Kind: "Database"}
	statefulSets = kubehost.Kind{APIVersion: "apps/v1", Kind: "StatefulSet"}
	services     = kubehost.Kind{APIVersion: "v1", Kind: "Service"}
	claims       = kubehost.Kind{APIVersion: "v1", Kind: "PersistentVolumeClaim"}
)

// Database is the resource that crd.yaml defines.
type Database struct {
	kubehost.Object
	Spec struct {
		Image    string `json:"image"`
		Settings string `json:"settings"`
	} `json:"spec"`
	Status struct {
		Conditions meta.Conditions `json:"conditions"`
	} `json:"status"`
}

func (db *Database) secretName() string {
	return db.Metadata.Name + "-credentials"
}

func (db *Database) labels() fields {
	return fields{"example.com/database": db.Metadata.Name}
}

// fields is a part of an object that this controller writes and never reads.
type fields = map[string]any

// Service is a v1 Service.
type Service struct {
	kubehost.Object
	Spec fields `json:"spec"`
}

func service(db *Database) Service {
	return Service{
		Object: meta.Owned(db.Object, services, db.Metadata.Name),
		Spec:   fields{"clusterIP": "None", "selector": db.labels(), "ports": []fields{{"port": 5432}}},
	}
}

// StatefulSet is an apps/v1 StatefulSet.
type StatefulSet struct {
	kubehost.Object
	Spec   fields `json:"spec"`
	Status struct {
		ObservedGeneration int64 `json:"observedGeneration"`
		ReadyReplicas      int   `json:"readyReplicas"`
		UpdatedReplicas    int   `json:"updatedReplicas"`
	} `json:"status,omitzero"`
}

func (set *StatefulSet) isReady() bool {
	status := set.Status
	return status.ObservedGeneration == set.Metadata.Generation && status.UpdatedReplicas > 0 && status.ReadyReplicas > 0
}

// arguments puts the settings into the Pod template, so that a change restarts the server.
func arguments(settings map[string]string) []string {
	all := []string{"postgres"}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		all = append(all, "-c", name+"="+settings[name])
	}
	return all
}

func statefulSet(db *Database, settings map[string]string) StatefulSet {
	fromSecret := func(variable, key string) fields {
		return fields{"name": variable, "valueFrom": fields{"secretKeyRef": fields{"name": db.secretName(), "key": key}}}
	}
	container := fields{
		"name":         "postgres",
		"image":        db.Spec.Image,
		"args":         arguments(settings),
		"env":          []fields{fromSecret("POSTGRES_USER", "username"), fromSecret("POSTGRES_PASSWORD", "password")},
		"volumeMounts": []fields{{"name": "data", "mountPath": "/var/lib/postgresql"}},
	}
	claim := fields{
		"apiVersion": claims.APIVersion,
		"kind":       claims.Kind,
		"metadata":   fields{"name": "data"},
		"spec": fields{
			"accessModes": []string{"ReadWriteOnce"},
			"volumeMode":  "Filesystem",
			"resources":   fields{"requests": fields{"storage": "1Gi"}},
		},
		// The server fills in these defaults, and would take a list without them for a change.
		"status": fields{"phase": "Pending"},
	}
	return StatefulSet{
		Object: meta.Owned(db.Object, statefulSets, db.Metadata.Name),
		Spec: fields{
			"serviceName":          db.Metadata.Name,
			"selector":             fields{"matchLabels": db.labels()},
			"template":             fields{"metadata": fields{"labels": db.labels()}, "spec": fields{"containers": []fields{container}}},
			"volumeClaimTemplates": []fields{claim},
		},
	}
}
