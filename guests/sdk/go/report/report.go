// Package report tells the user what is happening.
package report

import (
	"fmt"

	"kubehost.dev/sdk/internal/abi"
)

const (
	debug uint32 = iota
	info
	warning
)

// Step shows work as a step.
func Step(title string, work func() error) error {
	abi.Plain("report.begin-step", nil, title)
	err := work()
	abi.Plain("report.end-step", nil, err == nil)
	return err
}

// Progress says how far the current step has come.
func Progress(format string, arguments ...any) {
	abi.Plain("report.progress", nil, fmt.Sprintf(format, arguments...))
}

// Debug writes a line that only -v shows.
func Debug(format string, arguments ...any) {
	abi.Plain("report.log", nil, debug, fmt.Sprintf(format, arguments...))
}

// Info writes a log line.
func Info(format string, arguments ...any) {
	abi.Plain("report.log", nil, info, fmt.Sprintf(format, arguments...))
}

// Warn writes a warning.
func Warn(format string, arguments ...any) {
	abi.Plain("report.log", nil, warning, fmt.Sprintf(format, arguments...))
}

// File hands over an output file, which is written only if the run succeeds.
func File(path string, contents []byte) error {
	_, err := abi.Call("report.file", (*abi.Reader).Nothing, path, contents)
	return err
}
