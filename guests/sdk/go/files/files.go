// Package files reads the tree that the user handed to the run with --files.
package files

import (
	"encoding/json"
	"fmt"

	"kubehost.dev/sdk/internal/abi"
)

// Entry is one file of the tree.
type Entry struct {
	Path string
	Size uint64
}

func readEntry(r *abi.Reader) Entry {
	return Entry{Path: r.Text(), Size: uint64(r.Word()) | uint64(r.Word())<<32}
}

// Entries gives every file, sorted by path.
func Entries() []Entry {
	var entries []Entry
	abi.Plain("files.entries", func(reply *abi.Reader) { entries = abi.Each(readEntry)(reply) })
	return entries
}

// Read gives the bytes of one file.
func Read(path string) ([]byte, error) {
	return abi.Call("files.read", (*abi.Reader).Bytes, path)
}

// Document is one document of a YAML or JSON stream.
type Document struct {
	// Where it starts, as in web.yaml:12.
	Origin string
	Value  json.RawMessage
}

func documentsOf(name string) func(*abi.Reader) []Document {
	return abi.Each(func(r *abi.Reader) Document {
		return Document{Origin: fmt.Sprintf("%s:%d", name, r.Word()), Value: r.Bytes()}
	})
}

// Documents gives the documents of one file that are not empty, read as kubectl reads them.
func Documents(path string) ([]Document, error) {
	return abi.Call("files.documents", documentsOf(path), path, "")
}

// Parse does the same for text that the plugin made. The name stands for it in messages.
func Parse(name string, text []byte) ([]Document, error) {
	return abi.Call("files.parse", documentsOf(name), name, text, "")
}
