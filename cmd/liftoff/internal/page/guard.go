package page

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// admit keeps other sites out, which a developer's browser would otherwise let
// reach a port on loopback.
func (s *Server) admit(r *http.Request) error {
	if host := (&url.URL{Host: r.Host}).Hostname(); !s.isOwn(host) {
		return errorf(http.StatusForbidden, "the page is not served under the name %.100q; use the address that serve printed, or give the name to --page or --advertise", host)
	}
	if r.Method == http.MethodGet && r.URL.Path == "/" { // a link from anywhere may open the page
		return nil
	}
	// The standard check lets every GET pass, but a search costs time and tells by how much.
	if s.origins.Check(&http.Request{Method: http.MethodPost, Host: r.Host, Header: r.Header, URL: r.URL}) != nil {
		return errorf(http.StatusForbidden, "requests from other sites are refused")
	}
	return nil
}

// isOwn is false for a stranger's name that has been pointed at this machine, under
// which the stranger's script would be of the same origin as the page.
func (s *Server) isOwn(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil && (ip.IsLoopback() || s.config.AnyIP) {
		return true
	}
	isHost := func(name string) bool { return name != "" && strings.EqualFold(name, host) }
	return isHost("localhost") || slices.ContainsFunc(s.config.Hosts, isHost)
}

// restrictBrowser has the page load nothing from outside, sit in no frame, and
// turn no text into markup.
func restrictBrowser(header http.Header) {
	header.Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
}
