package abi

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
)

// Error is the contract's error record.
type Error struct {
	// Such as Conflict, Denied or Timeout. It decides the exit code.
	Reason string
	// What happened, for a person.
	Message string
	// Whether the same call may succeed later.
	Retryable bool
	// It may hold code, causes and lastSeen.
	Details map[string]any
}

func (e *Error) Error() string {
	return e.Message
}

func (e *Error) noteCaller() {
	if places := places(); len(places) > 0 {
		if e.Details == nil {
			e.Details = map[string]any{}
		}
		e.Details["at"] = places[0]
	}
}

// places gives the lines of the stack that are the plugin's own, innermost first.
func places() []string {
	var counters [40]uintptr
	frames := runtime.CallersFrames(counters[:runtime.Callers(0, counters[:])])
	var found []string
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		isOurs := strings.HasPrefix(frame.File, "kubehost.dev/sdk") || strings.HasPrefix(frame.File, "runtime/")
		if !isOurs && strings.HasSuffix(frame.File, ".go") {
			found = append(found, fmt.Sprintf("%s:%d", frame.File, frame.Line))
		}
	}
	return found
}

// Misuse fails every later call, and the export. It is for code that cannot return an error.
var Misuse error

// Ref names one object.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Empty means the run's, or none.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Ref gives r itself, so that it can stand wherever an object can.
func (r Ref) Ref() Ref {
	return r
}

// In gives the same name in another namespace.
func (r Ref) In(namespace string) Ref {
	r.Namespace = namespace
	return r
}

// Target is a Ref as an argument.
func Target(r Ref) Record {
	return Record{r.APIVersion, r.Kind, Optional(r.Namespace), r.Name}
}

// Option is one key of a call's options.
type Option struct {
	Key   string
	Value any
}

// Options gives the last argument of a call. A value that is no JSON makes the host refuse it.
func Options(options []Option, more ...Option) string {
	if len(options)+len(more) == 0 {
		return ""
	}
	all := map[string]any{}
	for _, list := range [][]Option{options, more} {
		for _, option := range list {
			all[option.Key] = option.Value
		}
	}
	text, err := json.Marshal(all)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// Decode turns a reply into a T. It gives nil for none.
func Decode[T any](text []byte, err error) (*T, error) {
	if err != nil || text == nil {
		return nil, err
	}
	value := new(T)
	if err := json.Unmarshal(text, value); err != nil {
		return nil, fmt.Errorf("the reply does not fit %T: %w", *value, err)
	}
	return value, nil
}

// DecodeAll does that for each of a list.
func DecodeAll[T any](texts [][]byte, err error) ([]T, error) {
	if err != nil {
		return nil, err
	}
	values := make([]T, len(texts))
	for index, text := range texts {
		if err := json.Unmarshal(text, &values[index]); err != nil {
			return nil, fmt.Errorf("the reply does not fit %T: %w", values[index], err)
		}
	}
	return values, nil
}
