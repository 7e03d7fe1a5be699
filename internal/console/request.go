package console

import (
	"bytes"
	"errors"
	"fmt"
	"html/template"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sqsward/sqsward/internal/dlq/arrivals"
	"github.com/sqsward/sqsward/internal/ops"
	"github.com/sqsward/sqsward/internal/problem"
	"github.com/sqsward/sqsward/internal/text/termtext"
)

// handler answers a request, or gives the error that becomes its page.
type handler func(*request) error

// request is one request, and the page that is being made for it.
type request struct {
	*http.Request
	w       http.ResponseWriter
	console *Console
	ops     *ops.Ops // as the user who made it
	status  int
	page    page
	mu      sync.Mutex // for the page's warnings
}

// page is what the layout needs. Data is the template's own.
type page struct {
	Name, Title, Tab string
	Here             string
	Counted          time.Time // when the figures of the queues were last true
	Stale            bool      // they should have been counted again by now
	Stranger         bool      // has not signed in, and is told nothing
	ReadOnly         bool
	Example, Fixed   bool
	Region           string
	Queue            *queueView
	Running          []*operation
	Warnings         []string
	Data             any
}

// refusal is an error of the console's own, with its status.
type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return r.text }

func notFound(text string) error { return &refusal{http.StatusNotFound, text} }

func (c *Console) serve(h handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, raw *http.Request) {
		r := &request{Request: raw, w: w, console: c, ops: c.ops.As(c.userOf(raw)), status: http.StatusOK}
		err := raw.ParseForm()
		if err != nil {
			r.page.Stranger = !c.door.knows(raw)
			err = &refusal{http.StatusBadRequest, "The request cannot be read: " + err.Error() + "."}
		} else {
			err = h(r)
		}
		if err == nil {
			return
		}
		r.status = statusOf(err)
		title := map[int]string{http.StatusNotFound: "Not found", http.StatusBadGateway: "That did not work"}[r.status]
		if title == "" {
			title = "Nothing was done"
		}
		if err := r.render("error", title, c.explain(err)); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
}

func statusOf(err error) int {
	if own, ok := errors.AsType[*refusal](err); ok {
		return own.status
	}
	if problem.KindOf(err) == problem.Refused {
		return http.StatusBadRequest
	}
	return http.StatusBadGateway
}

func (c *Console) parsePages() map[string]*template.Template {
	shared := template.Must(template.New("layout.html").Funcs(c.functions()).ParseFS(files, "templates/layout.html", "templates/parts.html"))
	template.Must(shared.Parse(arrivals.Template))
	names, _ := fs.Glob(files, "templates/*.html") // the pattern is valid
	pages := map[string]*template.Template{}
	for _, name := range names {
		pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return pages
}

func (r *request) render(name, title string, data any) error {
	c, p := r.console, &r.page
	p.Name, p.Title, p.Data, p.Here = name, title, data, c.link("")
	if !p.Stranger {
		counts := c.watch.look(r.Context())
		p.ReadOnly, p.Region, p.Counted, p.Stale = c.options.ReadOnly, counts.Region, counts.at, c.watch.isStale(counts)
		p.Example, p.Fixed = c.options.Fixed != nil, c.options.Fixed != nil && c.options.Fixed.Load()
		p.Running = c.operations.all(func(op *operation) bool { return op.running() && data != any(op) })
	}
	if r.Method == http.MethodGet {
		p.Here = c.door.home + r.URL.RequestURI()
	}
	var html bytes.Buffer
	if err := c.pages[name].Execute(&html, p); err != nil {
		return err
	}
	r.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	r.w.WriteHeader(r.status)
	_, _ = html.WriteTo(r.w) // a browser that has left needs no error page
	return nil
}

func (r *request) redirect(address string) error {
	http.Redirect(r.w, r.Request, address, http.StatusSeeOther)
	return nil
}

// hooks put a use case's warnings on the page.
func (r *request) hooks() ops.Hooks {
	return r.console.hooks(func(warning string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.page.Warnings = append(r.page.Warnings, warning)
	})
}

// number reads a whole number from a form. An empty field gives zero.
func (r *request) number(field, label string, least, most int) (int, error) {
	text := strings.TrimSpace(r.PostFormValue(field))
	n, err := strconv.Atoi(text)
	if text != "" && (err != nil || n < least || n > most) {
		return 0, problem.Invalidf("%s takes a whole number from %d to %s, and %q is not one", label, least, termtext.Count(most), termtext.Truncate(text, 40))
	}
	return n, nil
}

// next is the page that a form names to go on to.
func (r *request) next() *url.URL { return r.console.door.local(r.FormValue("next")) }

func (r *request) reason() string { return strings.TrimSpace(r.PostFormValue("reason")) }

// link gives the address of a page. The pairs are the names and values of its
// query. The last of a name counts, and is left out if it is empty.
func (c *Console) link(page string, pairs ...any) string {
	query := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		query.Set(fmt.Sprint(pairs[i]), fmt.Sprint(pairs[i+1]))
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return (&url.URL{Path: c.door.home + "/" + page, RawQuery: query.Encode()}).String()
}
