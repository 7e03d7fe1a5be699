package failure

import (
	"errors"
	"net/http"
)

// StatusIn finds an endpoint's status, or that in a Go handler's error.
func StatusIn(err error) (status int, found bool) {
	var response interface{ HTTPStatusCode() int }
	if errors.As(err, &response) {
		return response.HTTPStatusCode(), true
	}
	return 0, false
}

// OfStatus classes an HTTP status that is not a success.
func OfStatus(status int) Note {
	switch {
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable:
		return Note{Class: "transient", Refused: true}
	case status == http.StatusRequestTimeout, status == http.StatusTooEarly, status >= http.StatusInternalServerError:
		return Note{Class: "transient", TimedOut: status == http.StatusGatewayTimeout}
	}
	// These say that the URL, the method or the credentials are wrong, whatever the message.
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusProxyAuthRequired:
		return Note{Class: "permanent", Deployment: true}
	}
	return Note{Class: "permanent", Deployment: status/100 == 3}
}
