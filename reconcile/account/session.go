package account

import (
	"context"
	"crypto/subtle"
	"strings"
	"time"

	"github.com/reckon/reckon/reconcile"
)

// Session is a fresh sign-in, to be handed to a browser.
type Session struct {
	// Secret proves the session. It cannot be read again.
	Secret    string
	Actor     reconcile.Actor
	ExpiresAt time.Time
	// Device outlives the session. A browser that shows it at its next sign-in
	// is not held up by other people's guesses. It grants nothing else.
	Device string
}

// Credentials is one try at signing in.
type Credentials struct {
	Name, Password string
	// Source is the network that the try came from.
	Source string
	// Device is the Session.Device that the browser was last given, if any.
	Device string
}

// SignIn checks a password and starts a session. An unknown name, a wrong password
// and a disabled user get the same Unauthenticated error; too many tries get Throttled.
func (s *Service) SignIn(ctx context.Context, c Credentials) (Session, error) {
	key := nameKey(c.Name)
	user, err := view(ctx, s, func(r Reader) (User, error) {
		user, _, err := r.User(key)
		return user, err
	})
	if err != nil {
		return Session{}, err
	}
	if user.Disabled {
		user = User{}
	}
	lane, allowances := s.strangers, strangerAllowances(key, c.Source)
	if nonce, _, _ := strings.Cut(c.Device, "."); subtle.ConstantTimeCompare([]byte(c.Device), []byte(s.device(user, nonce))) == 1 {
		lane, allowances = s.regulars, []allowance{ownAllowance(c.Device)}
	}
	wrong := reconcile.Errorf(reconcile.Unauthenticated, "wrong_password", "The name or the password is wrong.")
	switch right, err := s.guess(ctx, lane, allowances, c.Password, user.PasswordHash); {
	case err != nil:
		return Session{}, err
	case !right:
		return Session{}, wrong
	}
	return update(ctx, s, func(tx Tx) (Session, error) {
		user, err := stillValid(tx, user, wrong)
		if err != nil {
			return Session{}, err
		}
		return s.signIn(tx, user, "password")
	})
}

// device binds a browser's nonce to a user until their password changes.
func (s *Service) device(user User, nonce string) string {
	return nonce + "." + s.store.Secret().Digest(strings.Join([]string{"device", user.ID, user.PasswordHash, nonce}, "\x00"))
}

func (s *Service) signIn(tx Tx, user User, way string) (Session, error) {
	user.LastSignInAt = tx.Now()
	if err := tx.SaveUser(user); err != nil {
		return Session{}, err
	}
	if err := tx.Append(event(EventSignedIn, user.Actor(), user.Actor(), way)); err != nil {
		return Session{}, err
	}
	return s.newSession(tx, user)
}

func (s *Service) newSession(tx Tx, user User) (session Session, err error) {
	session = Session{Actor: user.Actor(), ExpiresAt: tx.Now().Add(s.sessionLife), Device: s.device(user, random(""))}
	session.Secret, err = addPass(tx, PassSession, user.ID, s.sessionLife)
	return session, err
}

func addPass(tx Tx, kind PassKind, userID string, life time.Duration) (secret string, err error) {
	secret = random("")
	return secret, tx.AddPass(Pass{Digest: digest(secret), Kind: kind, UserID: userID, ExpiresAt: tx.Now().Add(life)})
}

// Resume returns the user, with their present role, whom a session's secret
// stands for, or an Unauthenticated error. It makes one indexed read and no write.
func (s *Service) Resume(ctx context.Context, secret string) (reconcile.Actor, error) {
	actor, found, err := s.store.SessionHolder(ctx, digest(secret))
	if err == nil && !found {
		err = reconcile.Errorf(reconcile.Unauthenticated, "unauthenticated", "Your session has ended. Sign in again.")
	}
	return actor, err
}

// SignOut ends a session. One that has already ended is no error.
func (s *Service) SignOut(ctx context.Context, secret string) error {
	return s.store.UpdateAccounts(ctx, func(tx Tx) error {
		pass, found, err := tx.Pass(PassSession, digest(secret))
		if err != nil || !found {
			return err
		}
		user, err := findUser(tx, pass.UserID)
		if err != nil {
			return err
		}
		if err := tx.EndPass(pass.Digest); err != nil {
			return err
		}
		return tx.Append(event(EventSignedOut, user.Actor(), user.Actor(), ""))
	})
}
