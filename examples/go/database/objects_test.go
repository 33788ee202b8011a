package main

import (
	"slices"
	"testing"
)

func TestSettingsBecomeArgumentsInOneOrder(t *testing.T) {
	got := arguments(map[string]string{"work_mem": "8MB", "max_connections": "50"})
	want := []string{"postgres", "-c", "max_connections=50", "-c", "work_mem=8MB"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
