package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// AskReady returns why the Tiercel whose admin port listens on addr is not ready, or nil.
func AskReady(ctx context.Context, addr string) error {
	const timeout, longestReason = 3 * time.Second, 4 << 10
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// Dialling a wildcard address reaches this machine.
	target := url.URL{Scheme: "http", Host: addr, Path: "/readyz"}
	if host, port, _ := net.SplitHostPort(addr); host == "" {
		target.Host = net.JoinHostPort("127.0.0.1", port)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	// A transport of its own ignores HTTP_PROXY, and follows no redirect.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return fmt.Errorf("the admin port does not answer: %w", err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, longestReason))
	switch text := strings.TrimSpace(string(body)); {
	case err != nil:
		return err
	case response.StatusCode == http.StatusServiceUnavailable:
		return errors.New(text)
	case response.StatusCode != http.StatusOK || text != "ready":
		return fmt.Errorf("%s is not Tiercel's admin port: it answered %s", addr, response.Status)
	}
	return nil
}
