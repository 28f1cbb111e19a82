package auth_test

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reckon/reckon/handlers/auth"
	"github.com/reckon/reckon/reconcile"
	"github.com/reckon/reckon/reconcile/account"
	"github.com/reckon/reckon/store"
)

const password = "correct horse battery"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// site is the least that a console does with a gate, under the prefix /reckon.
type site struct {
	*auth.Gate
	accounts *account.Service
	db       *store.Store
}

func newSite(t *testing.T, oidc *account.OIDC) *site {
	s := &site{db: must(store.Open(t.Context(), filepath.Join(t.TempDir(), "reckon.db"), store.Options{}))}
	t.Cleanup(func() { _ = s.db.Close() })
	s.accounts = account.New(s.db, account.Options{CheapPasswords: true})
	must(s.accounts.AddUser(t.Context(), reconcile.System, "operator", reconcile.RoleOperator, password))
	web := httptest.NewUnstartedServer(nil)
	s.Gate = must(auth.New(s.accounts, auth.Options{BaseURL: "http://" + web.Listener.Addr().String() + "/reckon/", OIDC: oidc}))

	mux := http.NewServeMux()
	serve := func(pattern string, step func(http.ResponseWriter, *http.Request) (string, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if to, err := step(w, r); err != nil {
				_, _ = io.WriteString(w, "refused: "+err.Error())
			} else if to != "" {
				http.Redirect(w, r, to, http.StatusSeeOther)
			}
		})
	}
	serve("POST "+auth.SignInPath, func(w http.ResponseWriter, r *http.Request) (string, error) {
		return s.SafeReturn(r.FormValue(auth.ReturnParam)), s.SignIn(w, r, r.FormValue("name"), r.FormValue("password"))
	})
	serve("POST /sign-out", func(w http.ResponseWriter, r *http.Request) (string, error) { return s.Path("/"), s.SignOut(w, r) })
	serve(auth.OIDCPath, func(w http.ResponseWriter, r *http.Request) (string, error) { return "", s.StartOIDC(w, r) })
	serve(auth.OIDCCallbackPath, s.FinishOIDC)
	serve(auth.LinkPath, s.SignInByLink)
	mux.HandleFunc("GET "+auth.SignInPath, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "form, then "+r.FormValue(auth.ReturnParam))
	})
	mux.Handle("/", s.Require(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		actor, _ := auth.Actor(r.Context())
		_, _ = io.WriteString(w, actor.Name+" as "+string(actor.Role)+" at "+r.RequestURI)
	})))
	web.Config.Handler = http.StripPrefix("/reckon", s.Protect(nil)(s.Identify(mux)))
	web.Start()
	t.Cleanup(web.Close)
	return s
}

type browser struct {
	*http.Client
	t *testing.T
}

func newBrowser(t *testing.T) browser { return browser{&http.Client{Jar: must(cookiejar.New(nil))}, t} }

// want gets an address or, with a form, posts to it, and checks the last page.
func (b browser) want(address string, form url.Values, page string, header ...string) {
	b.t.Helper()
	request := must(http.NewRequest(http.MethodGet, address, strings.NewReader(form.Encode())))
	if form != nil {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	reply, err := b.Do(request)
	if err != nil {
		b.t.Fatal(err)
	}
	defer reply.Body.Close()
	if got := string(must(io.ReadAll(reply.Body))); !strings.Contains(got, page) {
		b.t.Fatalf("%s shows %q, want %q", address, got, page)
	}
}

func credentials(password string) url.Values {
	return url.Values{"name": {"operator"}, "password": {password}, auth.ReturnParam: {"/reckon/queue?q=a%26b"}}
}

func TestSignInReturnsToTheDeepLinkAndSignOutEndsTheSession(t *testing.T) {
	s, b := newSite(t, nil), newBrowser(t)
	b.want(s.URL("/queue?q=a%26b"), nil, "form, then /reckon/queue?q=a%26b")
	b.want(s.URL("/cases/1/decide"), url.Values{}, "form, then /reckon/cases/1", "Referer", s.URL("/cases/1"))
	b.want(s.URL(auth.SignInPath), credentials("wrong"), "refused")
	b.want(s.URL(auth.SignInPath), credentials(password), "operator as operator at /reckon/queue?q=a%26b")

	home, copied := must(url.Parse(s.URL("/"))), newBrowser(t)
	copied.Jar.SetCookies(home, b.Jar.Cookies(home))
	copied.want(s.URL("/"), nil, "operator as operator")
	b.want(s.URL("/sign-out"), url.Values{}, "form")
	copied.want(s.URL("/"), nil, "form")
}

func TestKnownBrowserGetsInWhileAnotherGuesses(t *testing.T) {
	s, known, guesser := newSite(t, nil), newBrowser(t), newBrowser(t)
	known.want(s.URL(auth.SignInPath), credentials(password), "operator as")
	known.want(s.URL("/sign-out"), url.Values{}, "form")
	for range 5 {
		guesser.want(s.URL(auth.SignInPath), credentials("guess"), "is wrong")
	}
	guesser.want(s.URL(auth.SignInPath), credentials(password), "Too many", "X-Forwarded-For", "192.0.2.1")
	known.want(s.URL(auth.SignInPath), credentials(password), "operator as")
}

func TestOtherSitesCannotPost(t *testing.T) {
	s, b := newSite(t, nil), newBrowser(t)
	b.want(s.URL(auth.SignInPath), credentials(password), "operator as", "Sec-Fetch-Site", "same-origin")
	for _, header := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://other.example"}, {"Origin", "null"}} {
		b.want(s.URL("/sign-out"), url.Values{}, "cross-origin request detected", header...)
	}
	b.want(s.URL("/cases/1"), nil, "operator as", "Sec-Fetch-Site", "cross-site")
}

func TestOwnOriginPassesWhenAProxyRewritesTheHost(t *testing.T) {
	gate := must(auth.New(nil, auth.Options{BaseURL: "https://Ops.Example:443/reckon"}))
	request, reply := httptest.NewRequest(http.MethodPost, "http://backend:8080/sign-in", nil), httptest.NewRecorder()
	request.Header.Set("Origin", "https://ops.example")
	gate.Protect(nil)(http.NotFoundHandler()).ServeHTTP(reply, request)
	if reply.Code != http.StatusNotFound {
		t.Errorf("answered %d", reply.Code)
	}
}

func TestLinkSignsInOneBrowser(t *testing.T) {
	s, b := newSite(t, nil), newBrowser(t)
	link := s.URL(auth.LinkPath + "?token=" + must(s.accounts.SignInLink(t.Context(), "operator")))
	for range 2 {
		b.want(link, nil, "operator as operator at /reckon/")
	}
	newBrowser(t).want(link, nil, "already used")
}

func TestDatabaseFailureIsNotShownAsSignedOut(t *testing.T) {
	s, b := newSite(t, nil), newBrowser(t)
	b.want(s.URL(auth.SignInPath), credentials(password), "operator as")
	_ = s.db.Close()
	b.want(s.URL("/"), nil, "cannot reach its database")
}

func TestCookieFollowsTheBaseURL(t *testing.T) {
	s := newSite(t, nil)
	session := must(s.accounts.SignInByLink(t.Context(), must(s.accounts.SignInLink(t.Context(), "operator"))))
	for base, want := range map[string]string{
		"":                           "reckon_session=S; Path=/; Max-Age=1; HttpOnly; SameSite=Lax",
		"https://ops.example":        "__Host-reckon_session=S; Path=/; Max-Age=1; HttpOnly; Secure; SameSite=Lax",
		"HTTPS://ops.example/tools/": "__Secure-reckon_session=S; Path=/tools; Max-Age=1; HttpOnly; Secure; SameSite=Lax",
	} {
		cookie := must(auth.New(s.accounts, auth.Options{BaseURL: base})).SessionCookie(session)
		cookie.Value, cookie.MaxAge = "S", min(cookie.MaxAge, 1)
		if got := cookie.String(); got != want {
			t.Errorf("%q gives %s", base, got)
		}
	}
}

func TestBadBaseURLIsRefused(t *testing.T) {
	for _, base := range []string{"ops.example", "/reckon", "ftp://ops.example", "https://ops.example/?a=1", "https://u:p@ops.example", "https://ops.example//a", "https://ops.example/#a"} {
		if _, err := auth.New(nil, auth.Options{BaseURL: base}); err == nil {
			t.Errorf("%q was accepted", base)
		}
	}
}

func TestReturnPathNeverLeavesTheConsole(t *testing.T) {
	for _, prefix := range []string{"", "/reckon"} {
		gate := must(auth.New(nil, auth.Options{BaseURL: "https://ops.example" + prefix}))
		for _, safe := range []string{"/", "/queue/", "/cases/op_1#decide", "/queue?q=https://other.example/../x&y=%5C"} {
			if got := gate.SafeReturn(prefix + safe); got != prefix+safe {
				t.Errorf("%q became %q", prefix+safe, got)
			}
		}
		for _, unsafe := range []string{
			"", "https://other.example", "//other.example", "javascript:x", "queue", prefix + "//other.example", prefix + `/\other.example`,
			prefix + "/\t/other.example", prefix + "/../x", prefix + "/%2e%2e/x", prefix + "/./", prefix + "/a?\r\nSet-Cookie: a",
			prefix + "x/", prefix + "/" + strings.Repeat("a", 3000),
		} {
			if got := gate.SafeReturn(unsafe); got != prefix+"/" {
				t.Errorf("%.40q became %.40q", unsafe, got)
			}
		}
	}
}
