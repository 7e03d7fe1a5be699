package demo

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sqsward/sqsward/worker"
)

// The releases of the shop.
const earlierRelease, brokenRelease, fixedRelease = "2.0", "2.1", "2.2"

// order has an id and a total that a float would spoil.
type order struct {
	ID       json.Number `json:"order_id"`
	Country  string      `json:"country"`
	Total    json.Number `json:"total"`
	Currency string      `json:"currency"`
	Test     bool        `json:"test,omitempty"`
	Items    []item      `json:"items"`
}

type item struct {
	SKU      string `json:"sku"`
	Quantity int    `json:"quantity"`
}

func (o order) body() string {
	body, _ := json.Marshal(o) // its numbers are valid
	return string(body)
}

// shop ships orders, and fails on those of some countries until it is fixed.
type shop struct {
	Fixed atomic.Bool
	made  int // orders

	mu    sync.Mutex
	calls []call // over HTTP
}

type call struct {
	order
	messageID string
	shipped   bool
}

func (s *shop) newOrder(country string) order {
	s.made++
	return order{
		ID: json.Number(fmt.Sprint(9007199254740993 + 2*int64(s.made))), Country: country, Total: json.Number(fmt.Sprintf("%d.50", 10+s.made*37%240)),
		Currency: cmp.Or(map[string]string{"CH": "CHF", "NO": "NOK", "UK": "GBP"}[country], "EUR"),
		Items:    []item{{[]string{"KETTLE-2", "LAMP-7", "MUG-12", "DESK-1"}[s.made%4], 1 + s.made%5}},
	}
}

func (s *shop) release() string {
	if s.Fixed.Load() {
		return fixedRelease
	}
	return brokenRelease
}

// outcome is what the shop makes of an order. On one that it hangs on, it has no status.
type outcome struct {
	status            int
	step, cause, text string
}

func (s *shop) ship(o order, earlierTries int) outcome {
	switch {
	case o.Test:
		return outcome{http.StatusBadRequest, "validate", "test-order", fmt.Sprintf("order %s is from a load test", o.ID)}
	case o.Country == "UK":
		return outcome{http.StatusBadRequest, "validate", "invalid-country", "country UK is not an ISO code; the United Kingdom is GB"}
	case s.Fixed.Load():
	case o.Country == "CH":
		return outcome{http.StatusInternalServerError, "tax", "tax-service", fmt.Sprintf("no rate table for CHF, in order %s", o.ID)}
	case o.Country == "NO":
		return outcome{http.StatusInternalServerError, "tax", "tax-service", fmt.Sprintf("cannot round %s to whole kroner, in order %s", o.Total, o.ID)}
	case o.Country == "HR":
		return outcome{status: http.StatusBadRequest, text: "unknown country code HR"}
	case o.Country == "MT":
		return outcome{}
	case o.Country == "IT" && earlierTries < 3:
		return outcome{status: http.StatusBadGateway, text: "stock service is restarting"}
	case o.Country == "ES" && earlierTries < 6:
		return outcome{status: http.StatusTooManyRequests, text: "over the rate limit"}
	}
	return outcome{status: http.StatusOK, text: "shipped"}
}

// err is a failure as a Go handler returns it.
func (o outcome) err() error {
	err := worker.WithCause(errors.New(o.text), o.cause)
	if o.status == http.StatusBadRequest {
		return worker.Permanent(err)
	}
	return err
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var o order
	// A server notices that its caller has left only once the body has been read to its end.
	if body, err := io.ReadAll(r.Body); err != nil || json.Unmarshal(body, &o) != nil {
		http.Error(w, "not an order", http.StatusUnprocessableEntity)
		return
	}
	w.Header().Set("X-Sqsward-Release", s.release())
	answer := s.ship(o, len(s.callsWith(func(c call) bool { return c.ID == o.ID })))
	s.mu.Lock()
	s.calls = append(s.calls, call{o, r.Header.Get("X-Aws-Sqsd-Msgid"), answer.status == http.StatusOK})
	s.mu.Unlock()
	if answer.status == 0 {
		<-r.Context().Done()
		return
	}
	http.Error(w, answer.text, answer.status)
}

func (s *shop) callsWith(match func(call) bool) []call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.calls), func(c call) bool { return !match(c) })
}
