// Package abi carries calls across the component model's canonical ABI.
//
// Every argument of the contract flattens to 32-bit words, so one function serves all imports.
package abi

import (
	"fmt"
	"sync"
	"unsafe"
)

// Optional is an option<string>, which is none if it is empty.
type Optional string

// Record is a record, a tuple or a variant: its fields in order.
type Record []any

// List is a list of records.
type List []Record

var (
	// One call at a time has the return area and the arena.
	turn sync.Mutex
	// It is large enough for any result of the contract.
	returnArea [16]uint64
	// What the host is about to read. From here it lies on the heap, where it cannot move.
	lent []unsafe.Pointer
)

func lend(data unsafe.Pointer) uint32 {
	lent = append(lent, data)
	return uint32(uintptr(data))
}

func flatten(words []uint32, argument any) []uint32 {
	switch value := argument.(type) {
	case uint32:
		return append(words, value)
	case bool:
		if value {
			return append(words, 1)
		}
		return append(words, 0)
	case string:
		value = text(value)
		return append(words, lend(unsafe.Pointer(unsafe.StringData(value))), uint32(len(value)))
	case []byte:
		return append(words, lend(unsafe.Pointer(unsafe.SliceData(value))), uint32(len(value)))
	case Optional:
		return flatten(words, Record{value != "", string(value)})
	case Record:
		for _, field := range value {
			words = flatten(words, field)
		}
		return words
	case List:
		var items []uint32
		for _, item := range value {
			items = flatten(items, item)
		}
		return append(words, lend(unsafe.Pointer(unsafe.SliceData(items))), uint32(len(value)))
	}
	panic(fmt.Sprintf("a %T cannot cross to the host", argument))
}

// Plain calls a function that cannot fail. If its result is one number, it gives that. Any other
// result goes to read, which must copy what it keeps.
func Plain(function string, read func(*Reader), arguments ...any) uint64 {
	turn.Lock()
	defer turn.Unlock()
	area := unsafe.Pointer(&returnArea)
	words := append(flatten(nil, Record(arguments)), lend(area))
	number := invoke(function, words)
	if read != nil {
		read(&Reader{at: area})
	}
	lent = nil
	replies.reset()
	return number
}

// Call calls a function that gives a result<T, error>, and reads the T.
func Call[T any](function string, read func(*Reader) T, arguments ...any) (T, error) {
	var value T
	if Misuse != nil {
		return value, Misuse
	}
	var failure *Error
	Plain(function, func(result *Reader) {
		if result.Bool() {
			failure = result.failure()
		} else {
			value = read(result)
		}
	}, arguments...)
	if failure != nil {
		failure.noteCaller()
		return value, failure
	}
	return value, nil
}
