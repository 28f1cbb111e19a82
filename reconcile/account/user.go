package account

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/reckon/reckon/reconcile"
)

// Roles lists the roles that a user can have, weakest first.
var Roles = []reconcile.Role{reconcile.RoleViewer, reconcile.RoleOperator, reconcile.RoleAdmin}

const userPrefix = "usr_"

// User is a person. Users are disabled, never deleted or renamed, as reviews
// and the audit trail name them.
type User struct {
	ID    string
	Name  string
	Role  reconcile.Role
	Teams reconcile.Teams
	// PasswordHash is empty for a user who cannot sign in with a password.
	PasswordHash string
	// Identity is set for a user who comes from the identity provider.
	Identity     string
	Disabled     bool
	CreatedAt    time.Time
	LastSignInAt time.Time
}

// Actor is the user as the author of events.
func (u User) Actor() reconcile.Actor {
	return reconcile.Actor{ID: u.ID, Name: u.Name, Role: u.Role, Teams: u.Teams}
}

// NameKey is the same for all ways of writing the user's name.
func (u User) NameKey() string { return nameKey(u.Name) }

// HasPassword reports whether the user can sign in with a password, and so change it.
func (u User) HasPassword() bool { return u.PasswordHash != "" }

// External reports whether the identity provider vouches for the user and sets their role and teams.
func (u User) External() bool { return u.Identity != "" }

func (u User) activeAdmin() bool { return u.Role == reconcile.RoleAdmin && !u.Disabled }

func nameKey(name string) string {
	name = norm.NFKC.String(strings.ToValidUTF8(strings.ReplaceAll(name, "\x00", "?"), "?"))
	return "name:" + cases.Fold().String(strings.Join(strings.Fields(name), " "))
}

// cleanName checks the name of a user or an agent.
func cleanName(field, name string) (string, error) {
	name, err := reconcile.Identifier(field, strings.TrimSpace(name), reconcile.MaxKeyBytes)
	if err == nil && strings.ContainsFunc(name, func(r rune) bool { return unicode.Is(unicode.Bidi_Control, r) || r == '\u200b' || r == '\ufeff' }) {
		return "", reconcile.FieldError(field, "The name holds an invisible character. Type it instead of pasting it.")
	}
	return norm.NFC.String(name), err
}

// ParseRole reads a user's role as typed.
func ParseRole(text string) (reconcile.Role, error) {
	role := reconcile.Role(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains(Roles, role) {
		return "", reconcile.FieldError("role", "The role must be viewer, operator or admin, not %q.", text)
	}
	return role, nil
}

// Users lists every user by name, the disabled ones too.
func (s *Service) Users(ctx context.Context) ([]User, error) { return view(ctx, s, Reader.Users) }

// Deciders lists the enabled operators and admins: those to whom a case can be
// assigned. With fewer than two, a proposal cannot be approved.
func (s *Service) Deciders(ctx context.Context) ([]User, error) {
	users, err := s.Users(ctx)
	return slices.DeleteFunc(users, func(u User) bool { return u.Disabled || !u.Actor().MayDecide() }), err
}

// User finds one user. Here and in every other method, who is a user's ID or name.
func (s *Service) User(ctx context.Context, who string) (User, error) {
	return view(ctx, s, func(r Reader) (User, error) { return findUser(r, who) })
}

func findUser(r Reader, who string) (User, error) {
	key := nameKey(who)
	if id := strings.TrimPrefix(key, "name:"); strings.HasPrefix(id, userPrefix) {
		key = id
	}
	user, found, err := r.User(key)
	if err == nil && !found {
		err = refusal(reconcile.NotFound, "no_such_user", "user", "There is no user %q.", strings.TrimSpace(who))
	}
	return user, err
}

func findEnabled(r Reader, who string) (User, error) {
	user, err := findUser(r, who)
	if err == nil && user.Disabled {
		err = refusal(reconcile.Conflict, "user_disabled", "user", "The user %q is disabled. An admin can enable them again.", user.Name)
	}
	return user, err
}

// AddUser adds a user who signs in with a password.
func (s *Service) AddUser(ctx context.Context, by reconcile.Actor, name string, role reconcile.Role, password string, teams ...string) (User, error) {
	user, err := newUser(by, name, role, teams...)
	if err != nil {
		return User{}, err
	}
	if user.PasswordHash, err = s.newHash(ctx, password); err != nil {
		return User{}, err
	}
	return update(ctx, s, func(tx Tx) (User, error) { return addUser(tx, by, user) })
}

// AddUserWithoutPassword adds a user who has only tokens and SignInLink,
// until a password is set.
func (s *Service) AddUserWithoutPassword(ctx context.Context, by reconcile.Actor, name string, role reconcile.Role, teams ...string) (User, error) {
	user, err := newUser(by, name, role, teams...)
	if err != nil {
		return User{}, err
	}
	return update(ctx, s, func(tx Tx) (User, error) { return addUser(tx, by, user) })
}

func newUser(by reconcile.Actor, name string, role reconcile.Role, teams ...string) (user User, err error) {
	if err := mustManage(by); err != nil {
		return User{}, err
	}
	user.ID = random(userPrefix)
	if user.Name, err = cleanName("name", name); err != nil {
		return User{}, err
	}
	if key := user.NameKey(); key == nameKey(reconcile.System.Name) || strings.HasPrefix(key, nameKey(userPrefix)) {
		return User{}, reconcile.FieldError("name", "The name %q is reserved. Choose another.", user.Name)
	}
	if user.Teams, err = reconcile.ParseTeams(teams...); err != nil {
		return User{}, err
	}
	user.Role, err = ParseRole(string(role))
	return user, err
}

func addUser(tx Tx, by reconcile.Actor, user User) (User, error) {
	other, taken, err := tx.User(user.NameKey())
	if err != nil {
		return User{}, err
	}
	if taken {
		return User{}, refusal(reconcile.Conflict, "name_taken", "name", "There is already a user named %q.", other.Name)
	}
	user.CreatedAt = tx.Now()
	return user, saveUser(tx, EventUserAdded, by, user)
}

func saveUser(tx Tx, kind reconcile.EventType, by reconcile.Actor, user User) error {
	if err := tx.SaveUser(user); err != nil {
		return err
	}
	return tx.Append(event(kind, by, user.Actor(), ""))
}

// manage lets an admin change one user.
func (s *Service) manage(ctx context.Context, by reconcile.Actor, who string, change func(Tx, *User) error) (User, error) {
	if err := mustManage(by); err != nil {
		return User{}, err
	}
	return update(ctx, s, func(tx Tx) (User, error) {
		user, err := findUser(tx, who)
		if err != nil {
			return User{}, err
		}
		wasAdmin := user.activeAdmin()
		if err := change(tx, &user); err != nil {
			return User{}, err
		}
		if wasAdmin && !user.activeAdmin() && by.Role != reconcile.RoleSystem {
			return user, mustKeepAdmin(tx, user)
		}
		return user, nil
	})
}

func mustKeepAdmin(r Reader, former User) error {
	users, err := r.Users()
	if err == nil && !slices.ContainsFunc(users, User.activeAdmin) {
		return reconcile.Errorf(reconcile.Conflict, "last_admin", "%s is the last admin. Make someone else an admin first.", former.Name)
	}
	return err
}

// SetRole changes a user's role, also for their open sessions and their tokens.
// Only the command line can demote the last admin. An External user's role
// follows their groups, and is refused here.
func (s *Service) SetRole(ctx context.Context, by reconcile.Actor, who string, role reconcile.Role) (User, error) {
	return s.manage(ctx, by, who, func(tx Tx, user *User) error {
		role, err := ParseRole(string(role))
		if err != nil || role == user.Role {
			return err
		}
		if user.External() {
			return refusal(reconcile.Conflict, "external_user", "role",
				"The role of %s follows their groups at the identity provider. Change it there, or disable the user here.", user.Name)
		}
		user.Role = role
		return saveUser(tx, EventRoleChanged, by, *user)
	})
}

// SetTeams replaces a user's teams, also for their open sessions and their tokens.
// An External user's teams follow their groups, and are refused here.
func (s *Service) SetTeams(ctx context.Context, by reconcile.Actor, who string, typed ...string) (User, error) {
	return s.manage(ctx, by, who, func(tx Tx, user *User) error {
		teams, err := reconcile.ParseTeams(typed...)
		switch {
		case err != nil:
			return err
		case user.External() && teams != user.Teams:
			return refusal(reconcile.Conflict, "external_user", "teams",
				"The teams of %s follow their groups at the identity provider. Change them there, or oidc.teams in the configuration.", user.Name)
		}
		return setTeams(tx, by, user, teams)
	})
}

func setTeams(tx Tx, by reconcile.Actor, user *User, teams reconcile.Teams) error {
	if teams == user.Teams {
		return nil
	}
	user.Teams = teams
	return saveUser(tx, EventTeamsChanged, by, *user)
}

// Disable ends a user's sessions, revokes their tokens and refuses their
// sign-ins. Only the command line can disable the last admin.
func (s *Service) Disable(ctx context.Context, by reconcile.Actor, who string) (User, error) {
	return s.manage(ctx, by, who, func(tx Tx, user *User) error {
		if user.Disabled {
			return nil
		}
		user.Disabled = true
		if err := saveUser(tx, EventUserDisabled, by, *user); err != nil {
			return err
		}
		return endAccess(tx, by, *user)
	})
}

// Enable lets a disabled user sign in again. Their old tokens stay revoked.
func (s *Service) Enable(ctx context.Context, by reconcile.Actor, who string) (User, error) {
	return s.manage(ctx, by, who, func(tx Tx, user *User) error {
		if !user.Disabled {
			return nil
		}
		user.Disabled = false
		return saveUser(tx, EventUserEnabled, by, *user)
	})
}

// endAccess ends a user's sessions and links, and revokes their tokens.
func endAccess(tx Tx, by reconcile.Actor, user User) error {
	tokens, err := tx.Tokens()
	if err != nil {
		return err
	}
	for _, token := range tokens {
		if token.Holder.ID == user.ID {
			if err := revoke(tx, by, &token); err != nil {
				return err
			}
		}
	}
	return tx.EndPasses(user.ID)
}
