package main

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"

	"github.com/liftoff/liftoff/producer"
)

const maxOrderSize = 1 << 20

func routes(shop *shop, metrics http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders", func(w http.ResponseWriter, r *http.Request) {
		var order struct {
			ID string `json:"id"`
		}
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxOrderSize))
		if err != nil || json.Unmarshal(body, &order) != nil || order.ID == "" {
			http.Error(w, `an order is a JSON object of up to 1 MiB with an "id"`, http.StatusBadRequest)
			return
		}
		answer(w, shop.logger, http.StatusCreated, shop.place(r.Context(), order.ID, body))
	})
	mux.HandleFunc("POST /orders/{id}/payment", func(w http.ResponseWriter, r *http.Request) {
		answer(w, shop.logger, http.StatusNoContent, shop.pay(r.Context(), r.PathValue("id")))
	})
	mux.HandleFunc("GET /ready", func(w http.ResponseWriter, r *http.Request) {
		if err := shop.ready(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	mux.Handle("GET /metrics", metrics)
	return mux
}

func answer(w http.ResponseWriter, logger *slog.Logger, success int, err error) {
	switch {
	case err == nil:
		w.WriteHeader(success)
	case errors.Is(err, producer.ErrInvalidMessage):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case errors.Is(err, errNoOrder):
		http.Error(w, err.Error(), http.StatusNotFound)
	case errors.Is(err, errOrderExists):
		http.Error(w, err.Error(), http.StatusConflict)
	default:
		logger.Error("a request failed", "error", err)
		http.Error(w, "try again later", http.StatusServiceUnavailable)
	}
}
