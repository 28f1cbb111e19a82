// Package api is Reckon's JSON API. It translates HTTP and holds no rules.
package api

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/go-chi/chi/v5"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reckon/reckon/reconcile"
	"github.com/reckon/reckon/reconcile/service"
)

const (
	// maxBodyBytes bounds a request's body, and bodyTimeout the time to send it.
	maxBodyBytes = 1 << 20
	bodyTimeout  = 15 * time.Second
	jsonType     = "application/json"
)

// Authenticator says whose a bearer token is.
type Authenticator interface {
	Authenticate(ctx context.Context, token string) (reconcile.Actor, error)
}

// Options is what the API is built from.
type Options struct {
	Service *service.Service
	Tokens  Authenticator
	Logger  *slog.Logger
	// BaseURL is where callers reach the server; "" if that is not known.
	BaseURL string
}

type api struct {
	Options
	router *chi.Mux
	huma   huma.API
}

// New returns the handler of every path under /v1.
func New(options Options) http.Handler {
	a := &api{Options: options, router: chi.NewRouter()}
	a.router.NotFound(func(w http.ResponseWriter, r *http.Request) {
		newProblem(http.StatusNotFound, "", "There is no route "+r.URL.Path+". /v1/openapi.json lists them.").write(w)
	})
	a.router.MethodNotAllowed(a.wrongMethod)
	a.huma = humachi.New(a.router, config(options.BaseURL))

	a.operationRoutes()
	a.readRoutes()
	a.decisionRoutes()
	a.providerRoutes()
	a.bookRoutes()
	a.runRoutes()
	a.webhookRoute()

	document, err := a.huma.OpenAPI().MarshalJSON()
	if err != nil {
		panic(err) // the document is made of this package's own types
	}
	a.router.Get("/v1/openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", jsonType)
		_, _ = w.Write(document)
	})
	return a.router
}

func config(baseURL string) huma.Config {
	c := huma.DefaultConfig("Reckon", "1")
	c.Info.Description = "Reckon settles operations whose outcome is unclear. Nothing is acknowledged before it is on disk."
	c.CreateHooks, c.OpenAPIPath, c.DocsPath, c.SchemasPath = nil, "", "", ""
	c.RejectUnknownQueryParameters = true       // a misspelt filter would list everything
	c.AllowAdditionalPropertiesByDefault = true // responses may grow
	format := huma.Format{
		Marshal: func(w io.Writer, v any) error {
			// Masking can give two members of an object the same name.
			return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)), v)
		},
		Unmarshal: func(data []byte, v any) error { return v.(json.Unmarshaler).UnmarshalJSON(data) },
	}
	c.Formats = map[string]huma.Format{jsonType: format, "json": format}
	c.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[jsontext.Value](), reflect.TypeFor[any]())
	c.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	if baseURL != "" {
		c.Servers = []*huma.Server{{URL: baseURL}}
	}
	return c
}

// route adds a route that needs a token. pattern is a method and a path.
// Which roles may use it is the service's business.
func route[I, O any](a *api, pattern, id, summary string, handle func(context.Context, reconcile.Actor, *I) (*O, error)) *huma.Operation {
	method, path, _ := strings.Cut(pattern, " ")
	huma.Register(a.huma, huma.Operation{
		Method: method, Path: path, OperationID: id, Summary: summary,
		Security:     []map[string][]string{{"token": {}}},
		Middlewares:  huma.Middlewares{a.authenticate},
		MaxBodyBytes: maxBodyBytes, BodyReadTimeout: bodyTimeout,
		// huma would check a copy whose numbers are rounded. body checks the real one.
		SkipValidateBody: true,
	}, func(ctx context.Context, in *I) (*O, error) {
		actor := ctx.Value(actorKey{}).(reconcile.Actor)
		out, err := handle(ctx, actor, in)
		if err == nil {
			out, err = service.MaskReply(ctx, a.Service, actor, out, runNamed(in))
		}
		if err != nil {
			return nil, a.problemOf(ctx, err)
		}
		return out, nil
	})
	item := a.huma.OpenAPI().Paths[path]
	return map[string]*huma.Operation{http.MethodGet: item.Get, http.MethodPost: item.Post, http.MethodPut: item.Put}[method]
}

// alsoAnswers documents further statuses that carry the same body as 200.
func alsoAnswers(op *huma.Operation, descriptions map[string]string) {
	content := op.Responses["200"]
	for status, description := range descriptions {
		op.Responses[status] = &huma.Response{Description: description, Content: content.Content, Headers: content.Headers}
	}
}

type actorKey struct{}

func (a *api) authenticate(c huma.Context, next func(huma.Context)) {
	r, w := humachi.Unwrap(c)
	if actor, ok := a.bearer(w, r); ok {
		// Every body is JSON, whatever it is labelled: curl -d calls it a form.
		r.Header.Set("Content-Type", jsonType)
		next(huma.WithValue(c, actorKey{}, actor))
	}
}

// RequireToken lets any holder of a token through to a handler outside the API.
func (o Options) RequireToken(next func(http.ResponseWriter, *http.Request, reconcile.Actor)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if actor, ok := o.bearer(w, r); ok {
			next(w, r, actor)
		}
	})
}

// bearer returns the holder of the request's token, or answers with a refusal.
func (o Options) bearer(w http.ResponseWriter, r *http.Request) (reconcile.Actor, bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" {
		newProblem(http.StatusUnauthorized, "", `Send a token in the header "Authorization: Bearer TOKEN". "reckon token create" makes one.`).write(w)
		return reconcile.Actor{}, false
	}
	actor, err := o.Tokens.Authenticate(r.Context(), token)
	if err != nil {
		o.problemOf(r.Context(), err).write(w)
		return reconcile.Actor{}, false
	}
	w.Header().Set("Cache-Control", "no-store")
	return actor, true
}

func (a *api) wrongMethod(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut} {
		if a.router.Match(chi.NewRouteContext(), method, r.URL.EscapedPath()) {
			allowed = append(allowed, method)
		}
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	newProblem(http.StatusMethodNotAllowed, "", "This route takes "+strings.Join(allowed, " or ")+", not "+r.Method+".").write(w)
}
