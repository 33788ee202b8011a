// Package secret places secret values without seeing them.
package secret

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"kubehost.dev/sdk/internal/abi"
	"kubehost.dev/sdk/kubehost"
)

// Value stands for bytes that stay in the host. It is also the type of a secret input field.
//
// A value that could not be made carries its error, which comes out where it is used. So values can
// be nested with no check between them.
type Value struct {
	handle uint32
	err    error
}

var (
	errHidden = errors.New("a secret stays in the host, so it cannot be made into text or JSON\n" +
		"pass it to secret.Join, secret.Apply or secret.Create, or call Reveal with that grant")
	errUnset = errors.New("a secret value is used that was never set")
)

func made(function string, arguments ...any) Value {
	handle, err := abi.Call(function, (*abi.Reader).Word, arguments...)
	return Value{handle, err}
}

// Err tells why the value could not be made.
func (v Value) Err() error {
	if v.err == nil && v.handle == 0 {
		return errUnset
	}
	return v.err
}

// UnmarshalJSON trades the marker in an input for its value.
func (v *Value) UnmarshalJSON(text []byte) error {
	var marker struct {
		Pointer string `json:"$secret"`
	}
	if err := json.Unmarshal(text, &marker); err != nil {
		return err
	}
	*v = made("secret.from-input", marker.Pointer, "")
	return v.err
}

// MarshalJSON refuses.
func (Value) MarshalJSON() ([]byte, error) {
	return nil, errHidden
}

// Format fails the run, since whatever it wrote would be stored in the secret's place.
func (Value) Format(fmt.State, rune) {
	abi.Misuse = errHidden
}

// IsUnchanged tells whether this input was given as "set, and unchanged".
func (v Value) IsUnchanged() bool {
	return v.Err() == nil && abi.Plain("secret.[method]value.is-unchanged", nil, v.handle) != 0
}

// Reveal gives the bytes themselves. But for a certificate, that takes a grant of its own.
func (v Value) Reveal() ([]byte, error) {
	if err := v.Err(); err != nil {
		return nil, err
	}
	return abi.Call("secret.reveal", (*abi.Reader).Bytes, v.handle, "")
}

// Close frees the handle, of which one call may hold 1,000. What was made of the value stays usable.
func (v Value) Close() {
	if v.Err() == nil {
		abi.Plain("secret.[resource-drop]value", nil, v.handle)
	}
}

// Generate gives random letters and digits. A key that already has a value keeps it.
func Generate(length int, options ...kubehost.Option) Value {
	return made("secret.generate", abi.Options(options, kubehost.With("length", length)))
}

// FromBytes gives a value of the plugin's own bytes.
func FromBytes(bytes []byte) Value {
	return made("secret.from-bytes", bytes, "")
}

func readOptionalHandle(reply *abi.Reader) uint32 {
	if !reply.Bool() {
		return 0
	}
	return reply.Word()
}

// FromKey gives one key of an existing Secret. If that is absent, its error is [kubehost.NotFound].
func FromKey(secret kubehost.Named, key string) Value {
	handle, err := abi.Call("secret.from-key", readOptionalHandle, place(secret), key, "")
	if err == nil && handle == 0 {
		err = kubehost.Errorf(kubehost.NotFound, "there is no Secret %q with the key %q", secret.Ref().Name, key)
	}
	return Value{handle, err}
}

// Part is a [Value], or a string that is no secret.
type Part any

func join(parts []Part, options ...kubehost.Option) Value {
	var list abi.List
	for _, part := range parts {
		switch part := part.(type) {
		case string:
			list = append(list, abi.Record{false, part})
		case Value:
			if err := part.Err(); err != nil {
				return Value{err: err}
			}
			// Both cases of the variant have the size of the larger.
			list = append(list, abi.Record{true, part.handle, uint32(0)})
		default:
			return Value{err: fmt.Errorf("a Secret's data is a secret.Value or a string, not %T", part)}
		}
	}
	return made("derive.join", list, abi.Options(options))
}

// Join gives the parts one after another. Store each generated part first, or in the same write.
func Join(parts ...Part) Value {
	return join(parts)
}

// URLEncoded gives the parts as they may stand in any part of a URL.
func URLEncoded(parts ...Part) Value {
	return join(parts, kubehost.With("encoding", "url"))
}

// Base64 gives the parts in base64.
func Base64(parts ...Part) Value {
	return join(parts, kubehost.With("encoding", "base64"))
}

// Htpasswd gives USER:BCRYPT.
func Htpasswd(user, password Part) Value {
	return join([]Part{user, password}, kubehost.With("encoding", "htpasswd"))
}

// PrivateKey gives a private key in PEM. A Secret that already has one keeps it.
func PrivateKey(options ...kubehost.Option) Value {
	return made("derive.private-key", abi.Options(options))
}

// PublicKey gives the public half of a private key.
func PublicKey(key Value) Value {
	if err := key.Err(); err != nil {
		return Value{err: err}
	}
	return made("derive.public-key", key.handle, "")
}

// Authority is a CA.
type Authority struct {
	Certificate, Key Value
}

// Profile is what a certificate is to say, and who signs it.
type Profile struct {
	CommonName   string
	Organization string
	// DNS names and IP addresses.
	Names []string
	// Zero means a year.
	ValidFor time.Duration
	IsCA     bool
	// Without one, the subject's own key signs.
	Issuer *Authority
}

// Certificate gives a certificate for a private key, in PEM.
func Certificate(key Value, profile Profile) Value {
	err := key.Err()
	issuer := abi.Record{false, uint32(0), uint32(0)}
	if ca := profile.Issuer; ca != nil {
		err = errors.Join(err, ca.Certificate.Err(), ca.Key.Err())
		issuer = abi.Record{true, ca.Certificate.handle, ca.Key.handle}
	}
	if err != nil {
		return Value{err: err}
	}
	options := []kubehost.Option{kubehost.With("commonName", profile.CommonName), kubehost.With("isCa", profile.IsCA)}
	if profile.Organization != "" {
		options = append(options, kubehost.With("organization", profile.Organization))
	}
	if profile.Names != nil {
		options = append(options, kubehost.With("names", profile.Names))
	}
	if profile.ValidFor != 0 {
		options = append(options, kubehost.With("validFor", profile.ValidFor))
	}
	return made("derive.certificate", key.handle, issuer, abi.Options(options))
}
