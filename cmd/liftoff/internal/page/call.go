package page

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// maxSettings bounds the body of every call but a send.
const maxSettings = 64 << 10

// callError is a failure with the status that it is answered with.
type callError struct {
	error

	status int
}

func errorf(status int, format string, args ...any) error {
	return callError{fmt.Errorf(format, args...), status}
}

func badRequestf(format string, args ...any) error {
	return errorf(http.StatusBadRequest, format, args...)
}

// call answers with what serve returns, as JSON.
func call[T any](serve func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if result, err := serve(r); err != nil {
			fail(w, err)
		} else {
			answer(w, http.StatusOK, result)
		}
	}
}

func fail(w http.ResponseWriter, err error) {
	failure := callError{status: http.StatusInternalServerError}
	errors.As(err, &failure)
	answer(w, failure.status, map[string]string{"error": err.Error()})
}

func answer[T any](w http.ResponseWriter, status int, result T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(result) // only a client that has left can fail it
}

// readJSON returns a request's body as one line of JSON. It asks for no content
// type, so that a plain "curl -d" works.
func readJSON(r *http.Request, limit int64) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(r.Body, limit+1))
	if err != nil {
		return nil, badRequestf("reading the request: %w", err)
	}
	if int64(len(body)) > limit {
		return nil, errorf(http.StatusRequestEntityTooLarge, "the request may have at most %d bytes", limit)
	}
	var line bytes.Buffer
	if err := json.Compact(&line, bytes.TrimPrefix(body, []byte("\ufeff"))); err != nil {
		return nil, badRequestf("the request's body is not JSON in UTF-8: %w", err)
	}
	return line.Bytes(), nil
}

// readSettings decodes a small body, and refuses a field that T lacks.
func readSettings[T any](r *http.Request) (settings T, _ error) {
	line, err := readJSON(r, maxSettings)
	if err != nil {
		return settings, err
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	var mismatch *json.UnmarshalTypeError
	switch err := decoder.Decode(&settings); {
	case errors.As(err, &mismatch) && mismatch.Field == "":
		return settings, badRequestf("the request's body must be a JSON object")
	case mismatch != nil:
		return settings, badRequestf("%q cannot be a JSON %.40s", mismatch.Field, mismatch.Value)
	case err != nil:
		return settings, badRequestf("%.200w", err)
	default:
		return settings, nil
	}
}
