// Package protocol says what RocketMQ's frames mean: request and result codes,
// typed headers, and the encodings of messages, batches, stored records and
// routes. The producer and the bundled servers share it. It does no I/O.
//
// A typed header X has a method Fields that encodes it and a function ParseX
// that decodes it. Encoders of bytes append to the caller's slice. Decoders
// check every length before they use it, and fail with [ErrMalformed].
//
// Times are Unix milliseconds, as on the wire.
package protocol
