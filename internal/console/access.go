package console

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

const (
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	// largestForm allows for the largest message body, percent-encoded and indented.
	largestForm = 8 << 20
	ticketLife  = time.Minute
)

// door decides who comes in, and knows the console's own address.
type door struct {
	address url.URL // its path has no final slash
	anyIP   bool
	token   string
	cookie  http.Cookie
	ticket  atomic.Pointer[ticket]
}

// ticket lets one browser in, once.
type ticket struct {
	secret string
	until  time.Time
}

func newDoor(options Options) *door {
	reached := *options.Listen
	if reached.IP.IsUnspecified() {
		reached.IP = net.IPv4(127, 0, 0, 1)
	}
	d := &door{address: url.URL{Scheme: "http", Host: reached.String()}, anyIP: !options.Listen.IP.IsLoopback(), token: cmp.Or(options.Token, rand.Text())}
	if options.URL != nil {
		d.address = url.URL{Scheme: options.URL.Scheme, Host: options.URL.Host, Path: strings.TrimRight(options.URL.Path, "/")}
	}
	session := hmac.New(sha256.New, []byte(d.token))
	session.Write([]byte("sqsward console session"))
	// Cookies are shared by all ports of a host. Lax lets a link in a chat open its page.
	d.cookie = http.Cookie{
		Name: "sqsward-" + strconv.Itoa(options.Listen.Port), Value: hex.EncodeToString(session.Sum(nil)),
		Path: cmp.Or(d.address.Path, "/"), HttpOnly: true, Secure: d.address.Scheme == "https", SameSite: http.SameSiteLaxMode,
	}
	return d
}

// Address is where the console is, with the token unless that was configured.
func (c *Console) Address() string {
	if c.options.Token != "" {
		return c.door.address.String() + "/"
	}
	return c.door.address.String() + "/?token=" + c.door.token
}

// Ticket is an address that works once, within a minute. It is for the command
// line of a browser, which other users of the machine can read.
func (c *Console) Ticket() string {
	t := &ticket{rand.Text(), time.Now().Add(ticketLife)}
	c.door.ticket.Store(t)
	return c.door.address.String() + "/?token=" + t.secret
}

func same(a, b string) bool { return hmac.Equal([]byte(a), []byte(b)) }

func (d *door) accepts(token string) bool {
	if t := d.ticket.Load(); t != nil && same(token, t.secret) {
		return d.ticket.CompareAndSwap(t, nil) && time.Now().Before(t.until)
	}
	return same(token, d.token)
}

func (d *door) knows(r *http.Request) bool {
	for _, cookie := range r.CookiesNamed(d.cookie.Name) {
		if same(cookie.Value, d.cookie.Value) {
			return true
		}
	}
	return false
}

// isOwnHost keeps out a page whose own name has been pointed at this machine.
func (d *door) isOwnHost(host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	if ip, err := netip.ParseAddr(name); err == nil && (d.anyIP || ip.IsLoopback()) {
		return true
	}
	return name == "localhost" || strings.EqualFold(name, d.address.Hostname())
}

// local gives an address that a form named if it is the console's own, and otherwise the overview.
func (d *door) local(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host != "" {
		return d.address.Path + "/"
	}
	page, own := strings.CutPrefix(path.Clean(u.Path)+"/", d.address.Path+"/")
	if !own {
		return d.address.Path + "/"
	}
	return (&url.URL{Path: d.address.Path + path.Clean("/"+page), RawQuery: u.RawQuery}).String()
}

// protect puts every request through the checks, the cheapest first.
func (c *Console) protect(pages http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	_ = origins.AddTrustedOrigin(c.door.address.Scheme + "://" + c.door.address.Host) // it has both parts and no more
	assets := http.FileServerFS(files)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": contentPolicy, "X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY",
			"Referrer-Policy": "same-origin", "Cache-Control": "no-store",
			"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin",
		} {
			w.Header().Set(name, value)
		}
		r = r.Clone(r.Context())
		r.Body = http.MaxBytesReader(w, r.Body, largestForm)
		// A proxy may pass the prefix on, or take it off.
		if rest, found := strings.CutPrefix(r.URL.Path+"/", c.door.address.Path+"/"); found {
			r.URL.Path, r.URL.RawPath = path.Clean("/"+rest), ""
		}
		switch {
		case !c.door.isOwnHost(r.Host):
			http.Error(w, "This is not the console's host name. If a proxy serves it under this one, start it with --url.", http.StatusForbidden)
		case origins.Check(r) != nil:
			http.Error(w, "The console refuses requests from other sites.", http.StatusForbidden)
		case strings.HasPrefix(r.URL.Path, "/assets/") && r.Method == http.MethodGet:
			assets.ServeHTTP(w, r)
		case r.URL.Path == "/sign-in" || r.URL.Query().Has("token") || !c.door.knows(r):
			c.serve(c.signIn).ServeHTTP(w, r)
		default:
			pages.ServeHTTP(w, r)
		}
	})
}

// signIn trades the token for a cookie, and takes it out of the address.
func (c *Console) signIn(r *request) error {
	query := r.URL.Query()
	token := query.Get("token")
	query.Del("token")
	next := c.door.local(c.door.address.Path + (&url.URL{Path: r.URL.Path, RawQuery: query.Encode()}).String())
	if r.URL.Path == "/sign-in" {
		token, next = strings.TrimSpace(r.PostFormValue("token")), c.door.local(r.PostFormValue("next"))
	} else if r.Method != http.MethodGet {
		next = c.link("")
	}
	if pasted, err := url.Parse(token); err == nil && pasted.Query().Has("token") {
		token = pasted.Query().Get("token")
	}
	if !c.door.accepts(token) && !c.door.knows(r.Request) {
		r.page.Stranger, r.status = true, http.StatusUnauthorized
		return r.render("sign-in", "Sign in", map[string]any{"Next": next, "Wrong": token != ""})
	}
	http.SetCookie(r.w, &c.door.cookie)
	return r.redirect(next)
}
