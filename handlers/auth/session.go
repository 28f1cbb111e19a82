package auth

import (
	"cmp"
	"net/http"
	"net/netip"
	"time"

	"github.com/reckon/reckon/reconcile"
	"github.com/reckon/reckon/reconcile/account"
)

const (
	sessionCookie = "reckon_session"
	deviceCookie  = "reckon_device"
	deviceLife    = 365 * reconcile.Day
)

// cookieName has the browser refuse, under https, a cookie that plain HTTP set
// and, at the root of a host, one that a sibling domain set.
func (g *Gate) cookieName(name string) string {
	switch {
	case !g.secure:
		return name
	case g.prefix == "":
		return "__Host-" + name
	}
	return "__Secure-" + name
}

func (g *Gate) cookie(r *http.Request, name string) string {
	cookie, err := r.Cookie(g.cookieName(name))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// newCookie is Lax, not Strict, so that a link in a notification opens signed in.
// A negative life clears the cookie.
func (g *Gate) newCookie(name, value string, life time.Duration) *http.Cookie {
	return &http.Cookie{ //nolint:gosec // Secure follows the base URL: a browser would drop the cookie over plain HTTP
		Name: g.cookieName(name), Value: value, Path: cmp.Or(g.prefix, "/"), MaxAge: int(life / time.Second),
		HttpOnly: true, Secure: g.secure, SameSite: http.SameSiteLaxMode,
	}
}

// SessionCookie is the cookie that carries a session. Tests put it in their jar.
func (g *Gate) SessionCookie(session account.Session) *http.Cookie {
	return g.newCookie(sessionCookie, session.Secret, session.ExpiresAt.Sub(g.accounts.Now()))
}

// Admit hands a session to the browser and ends the one that it had. Call it
// with the result of account.Service.Setup or ChangePassword.
func (g *Gate) Admit(w http.ResponseWriter, r *http.Request, session account.Session) {
	// The old session's cookie is replaced; if this fails, that session still expires.
	_ = g.endSession(r)
	http.SetCookie(w, g.SessionCookie(session))
	http.SetCookie(w, g.newCookie(deviceCookie, session.Device, deviceLife))
}

// SignIn checks a name and a password and, if they are right, sets the cookies.
// It refuses with Unauthenticated or Throttled. Redirect to SafeReturn afterwards.
func (g *Gate) SignIn(w http.ResponseWriter, r *http.Request, name, password string) error {
	session, err := g.accounts.SignIn(r.Context(), account.Credentials{
		Name: name, Password: password, Source: source(r), Device: g.cookie(r, deviceCookie),
	})
	if err == nil {
		g.Admit(w, r, session)
	}
	return err
}

// SignInByLink serves GET LinkPath. It uses up the link, sets the cookies, and
// returns where to redirect to. Opening a used link while signed in is no error.
func (g *Gate) SignInByLink(w http.ResponseWriter, r *http.Request) (returnTo string, err error) {
	query := r.URL.Query()
	session, err := g.accounts.SignInByLink(r.Context(), query.Get(TokenParam))
	if err == nil {
		g.Admit(w, r, session)
	} else if _, signedIn := Actor(r.Context()); !signedIn {
		return "", err
	}
	return g.SafeReturn(query.Get(ReturnParam)), nil
}

// SignOut ends the browser's session and clears its cookie. Call it from a POST.
func (g *Gate) SignOut(w http.ResponseWriter, r *http.Request) error {
	if err := g.endSession(r); err != nil {
		return err
	}
	http.SetCookie(w, g.newCookie(sessionCookie, "", -time.Second))
	return nil
}

func (g *Gate) endSession(r *http.Request) error {
	if secret := g.cookie(r, sessionCookie); secret != "" {
		return g.accounts.SignOut(r.Context(), secret)
	}
	return nil
}

// source is the peer's address or, for IPv6, its /64, all of which one host can
// use. Forwarding headers are not believed, as anybody can send them.
func source(r *http.Request) string {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // all peers without an address count as one
	address := peer.Addr().Unmap()
	if address.Is6() {
		return netip.PrefixFrom(address, 64).Masked().String()
	}
	return address.String()
}
