package abi

import (
	"bytes"
	"encoding/json"
	"unsafe"
)

// Reader walks over a value that the host has laid out in memory. Each method reads one field.
type Reader struct {
	at unsafe.Pointer
}

// Word reads a u32 or a handle.
func (r *Reader) Word() uint32 {
	word := *(*uint32)(r.at)
	r.at = unsafe.Add(r.at, 4)
	return word
}

// Bool reads a bool, or which of two cases a variant has.
func (r *Reader) Bool() bool {
	return uint8(r.Word()) != 0
}

// Nothing reads a result that has no value.
func (r *Reader) Nothing() struct{} {
	return struct{}{}
}

func (r *Reader) borrow() []byte {
	start := r.Word()
	return view(start, r.Word())
}

// Bytes reads a list<u8>, or a string as its bytes. It never gives nil.
func (r *Reader) Bytes() []byte {
	return append([]byte{}, r.borrow()...)
}

// Text reads a string.
func (r *Reader) Text() string {
	return string(r.borrow())
}

// Maybe reads an option<string>, and gives nil for none.
func (r *Reader) Maybe() []byte {
	if r.Bool() {
		return r.Bytes()
	}
	r.at = unsafe.Add(r.at, 8)
	return nil
}

// Outcome reads how a wait ended, and gives nil unless that has an object.
func (r *Reader) Outcome() []byte {
	if isAssumed := r.Bool(); isAssumed {
		return nil
	}
	return r.Maybe()
}

// Ref reads an object-ref.
func (r *Reader) Ref() Ref {
	return Ref{APIVersion: r.Text(), Kind: r.Text(), Namespace: string(r.Maybe()), Name: r.Text()}
}

// Each makes a function that reads a list. item must read every field of one item.
func Each[T any](item func(*Reader) T) func(*Reader) []T {
	return func(r *Reader) []T {
		items := Reader{at: unsafe.Add(nil, r.Word())}
		list := make([]T, r.Word())
		for index := range list {
			list[index] = item(&items)
		}
		return list
	}
}

func (r *Reader) failure() *Error {
	failure := &Error{Reason: r.Text(), Message: r.Text(), Retryable: r.Bool()}
	// An error without its details is still that error.
	_ = json.Unmarshal(bytes.Clone(r.borrow()), &failure.Details)
	return failure
}

func view(start, length uint32) []byte {
	if length == 0 {
		return nil
	}
	return unsafe.Slice((*byte)(unsafe.Add(nil, start)), length)
}
