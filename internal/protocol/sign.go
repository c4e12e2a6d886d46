package protocol

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/liftoff/liftoff/internal/remoting"
)

// The fields of a signed request.
const (
	FieldAccessKey     = "AccessKey"
	FieldSecurityToken = "SecurityToken"
	FieldSignature     = "Signature"
)

// CheckCredentials says why a request cannot be signed with these, or returns nil.
// It catches what a file leaves around a secret, for which a broker would only say
// that the signature is wrong.
func CheckCredentials(accessKey, secret, token string) error {
	if accessKey == "" || secret == "" {
		return errors.New("AccessKey and SecretKey must not be empty")
	}
	return cmp.Or(checkTrimmed("AccessKey", accessKey), checkTrimmed("SecretKey", secret), checkTrimmed("Token", token))
}

func checkTrimmed(field, value string) error {
	if strings.TrimSpace(strings.TrimPrefix(value, "\uFEFF")) != value {
		return fmt.Errorf("%s starts or ends with white space or a byte order mark", field)
	}
	return nil
}

// Sign adds credentials and a signature to f, in place of any it had. The token
// may be empty. Sign again after any change to the fields or the body.
//
// f gets a new slice of fields, so frames may share the one it had.
func Sign(f *remoting.Frame, accessKey, secret, token string) {
	fields := make(remoting.Fields, 0, len(f.Fields)+3)
	for _, field := range f.Fields {
		if field.Key != FieldAccessKey && field.Key != FieldSecurityToken && field.Key != FieldSignature {
			fields.Add(field.Key, field.Value)
		}
	}
	fields.Add(FieldAccessKey, accessKey)
	fields.Add(FieldSecurityToken, token)
	fields.Add(FieldSignature, signature(fields, f, secret))
	f.Fields = fields
}

// Verify reports whether f was signed with secret. A server finds the secret
// by the frame's [FieldAccessKey].
func Verify(f *remoting.Frame, secret string) bool {
	return hmac.Equal([]byte(f.Fields.Get(FieldSignature)), []byte(signature(f.Fields, f, secret)))
}

// signature covers the values of the fields, in the order of their keys, and
// then f's body.
func signature(fields remoting.Fields, f *remoting.Frame, secret string) string {
	sorted := slices.Clone(fields)
	slices.SortStableFunc(sorted, func(a, b remoting.Field) int { return strings.Compare(a.Key, b.Key) })

	values := make([]byte, 0, 256)
	for i, field := range sorted {
		overridden := i+1 < len(sorted) && sorted[i+1].Key == field.Key
		if !overridden && field.Key != FieldSignature {
			values = append(values, field.Value...)
		}
	}
	mac := hmac.New(sha1.New, []byte(secret))
	mac.Write(values)
	mac.Write(f.Body)
	for _, piece := range f.Pieces {
		mac.Write(piece)
	}
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
