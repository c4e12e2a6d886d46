package main

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"

	"github.com/liftoff/liftoff/producer"
)

const (
	topic        = "orders"
	maxOrderSize = 1 << 20
)

// publisher answers a posted order once a broker has stored it.
type publisher struct{ producer *producer.Producer }

func (p publisher) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxOrderSize))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var order struct {
		ID string `json:"id"`
	}
	if err := json.Unmarshal(body, &order); err != nil || order.ID == "" {
		http.Error(w, `an order is a JSON object with an "id"`, http.StatusBadRequest)
		return
	}

	_, err = p.producer.Send(r.Context(), &producer.Message{Topic: topic, Keys: []string{order.ID}, Body: body})
	switch {
	case err == nil:
		w.WriteHeader(http.StatusCreated)
	case errors.Is(err, producer.ErrInvalidMessage):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case producer.MaybeDelivered(err):
		log.Printf("order %q is in doubt: %v", order.ID, err)
		http.Error(w, "the order may have been placed", http.StatusGatewayTimeout)
	default:
		log.Printf("order %q failed: %v", order.ID, err)
		http.Error(w, "the order was not placed", http.StatusServiceUnavailable)
	}
}
