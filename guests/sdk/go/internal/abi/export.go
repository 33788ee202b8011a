package abi

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unsafe"
)

// An instance answers one call, so nothing of its answer is ever freed.
var answer []uint32

// Argument copies a string that the host passed to an export. Copy all before the first call.
func Argument(start, length uint32) []byte {
	return append([]byte{}, view(start, length)...)
}

// Input reads the input of an export.
func Input[T any](text []byte) (T, error) {
	var input T
	if err := json.Unmarshal(text, &input); err != nil {
		return input, &Error{Reason: "InvalidInput", Message: "bad input: " + err.Error()}
	}
	return input, nil
}

// Answer does the work of an export, and gives the address of its result<json, error>.
func Answer(work func() (any, error)) uint32 {
	output, err := attempt(work)
	result := Record{false, output}
	if err != nil {
		failure, ok := errors.AsType[*Error](err)
		if !ok {
			failure = &Error{Reason: "Failed"}
		}
		// The host reads details that are no JSON as none.
		details, _ := json.Marshal(failure.Details)
		result = Record{true, failure.Reason, text(err.Error()), failure.Retryable, details}
	}
	answer = flatten(nil, result)
	return lend(unsafe.Pointer(unsafe.SliceData(answer)))
}

// text makes a string fit to cross: the host takes nothing but UTF-8.
func text(given string) string {
	return strings.ToValidUTF8(given, "\uFFFD")
}

func attempt(work func() (any, error)) (output []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			lines := append([]string{fmt.Sprint("panic: ", cause)}, places()...)
			err = errors.New(strings.Join(lines, "\nat "))
		}
	}()
	value, err := work()
	if Misuse != nil {
		return nil, Misuse
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}
