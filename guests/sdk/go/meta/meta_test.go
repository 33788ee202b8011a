package meta

import (
	"testing"

	"kubehost.dev/sdk/kubehost"
)

func ready(status, message, at string) Condition {
	return Condition{Type: "Ready", Status: status, Message: message, LastTransitionTime: at}
}

func TestSameConditionIsNoChange(t *testing.T) {
	conditions := Conditions{ready(True, "", "then")}
	if conditions.Set(kubehost.Object{}, ready(True, "", "now")) {
		t.Errorf("it changed to %v", conditions)
	}
}

func TestNewMessageKeepsTheTimeOfTheTransition(t *testing.T) {
	conditions := Conditions{ready(True, "", "then")}
	if !conditions.Set(kubehost.Object{}, ready(True, "still", "now")) || conditions[0] != ready(True, "still", "then") {
		t.Errorf("got %v", conditions)
	}
}

func TestNewStatusIsATransition(t *testing.T) {
	conditions := Conditions{ready(True, "", "then")}
	if !conditions.Set(kubehost.Object{}, ready(False, "", "now")) || conditions[0] != ready(False, "", "now") {
		t.Errorf("got %v", conditions)
	}
}

func TestOwnerIsNamedOnce(t *testing.T) {
	owner := kubehost.Object{Metadata: kubehost.Metadata{UID: "1"}}
	object := Owned(owner, kubehost.ConfigMaps, "a")
	SetOwner(&object, owner)
	if owners := object.Metadata.OwnerReferences; len(owners) != 1 || !owners[0].Controller {
		t.Errorf("got %v", owners)
	}
}
