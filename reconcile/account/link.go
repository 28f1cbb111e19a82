package account

import (
	"context"

	"github.com/reckon/reckon/reconcile"
)

// LinkLife is how long a set-up link or a sign-in link can be used.
const LinkLife = reconcile.Day

// NeedsSetup reports whether there is no user yet.
func (s *Service) NeedsSetup(ctx context.Context) (bool, error) {
	users, err := s.Users(ctx)
	return err == nil && len(users) == 0, err
}

// SetupLink returns the secret of a link that adds the first admin, or "" if
// there is a user already. All such links end when the first user is added.
func (s *Service) SetupLink(ctx context.Context) (string, error) {
	return update(ctx, s, func(tx Tx) (string, error) {
		if users, err := tx.Users(); err != nil || len(users) > 0 {
			return "", err
		}
		return addPass(tx, PassSetup, "", LinkLife)
	})
}

// CheckSetup says whether Setup would accept a link's secret, without using it
// up. It refuses with Forbidden, and the code "already_set_up" or "bad_link".
func (s *Service) CheckSetup(ctx context.Context, secret string) error {
	return s.store.ViewAccounts(ctx, func(r Reader) error { return checkSetup(r, secret) })
}

func checkSetup(r Reader, secret string) error {
	users, err := r.Users()
	if err != nil {
		return err
	}
	if len(users) > 0 {
		return reconcile.Errorf(reconcile.Forbidden, "already_set_up", "Reckon is already set up. Sign in, or ask an admin for an account.")
	}
	_, found, err := r.Pass(PassSetup, digest(secret))
	if err == nil && !found {
		return reconcile.Errorf(reconcile.Forbidden, "bad_link",
			`This set-up link is incomplete or has expired. Restart "reckon serve" for a new one, or run "reckon user add".`)
	}
	return err
}

// Setup adds the first user, an admin, and signs them in. A refused name or
// password leaves the link usable.
func (s *Service) Setup(ctx context.Context, secret, name, password string) (Session, error) {
	if err := s.CheckSetup(ctx, secret); err != nil {
		return Session{}, err
	}
	user, err := newUser(reconcile.System, name, reconcile.RoleAdmin)
	if err != nil {
		return Session{}, err
	}
	if user.PasswordHash, err = s.newHash(ctx, password); err != nil {
		return Session{}, err
	}
	return update(ctx, s, func(tx Tx) (Session, error) {
		if err := checkSetup(tx, secret); err != nil {
			return Session{}, err
		}
		user, err := addUser(tx, user.Actor(), user)
		if err != nil {
			return Session{}, err
		}
		return s.signIn(tx, user, "set-up link")
	})
}

// SignInLink returns the secret of a link that signs a user in once, with no proof. It is for
// the demo and for tests: never call it with a name that came from a request.
func (s *Service) SignInLink(ctx context.Context, who string) (string, error) {
	return update(ctx, s, func(tx Tx) (string, error) {
		user, err := findEnabled(tx, who)
		if err != nil {
			return "", err
		}
		return addPass(tx, PassSignIn, user.ID, LinkLife)
	})
}

// SignInByLink uses up a sign-in link and starts its session.
func (s *Service) SignInByLink(ctx context.Context, secret string) (Session, error) {
	return update(ctx, s, func(tx Tx) (Session, error) {
		pass, found, err := tx.Pass(PassSignIn, digest(secret))
		if err != nil {
			return Session{}, err
		}
		if !found {
			return Session{}, reconcile.Errorf(reconcile.Unauthenticated, "bad_link", "This sign-in link was already used, or has expired.")
		}
		if err := tx.EndPass(pass.Digest); err != nil {
			return Session{}, err
		}
		user, err := findEnabled(tx, pass.UserID)
		if err != nil {
			return Session{}, err
		}
		return s.signIn(tx, user, "link")
	})
}
