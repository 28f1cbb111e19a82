package account_test

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/reconcile"
	"github.com/reckon/reckon/reconcile/account"
	"github.com/reckon/reckon/reconcile/sim"
	"github.com/reckon/reckon/store"
)

const password = "correct horse battery"

var system = reconcile.System

// fixture is the accounts of one database file, as one process sees them.
type fixture struct {
	*account.Service
	t     testing.TB
	db    *store.Store
	path  string
	clock *sim.Clock
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{t: t, path: filepath.Join(t.TempDir(), "reckon.db"), clock: sim.NewClock(time.Now())}
	return f.anotherProcess()
}

func (f *fixture) anotherProcess() *fixture {
	other := *f
	other.db = must(store.Open(f.t.Context(), f.path, store.Options{Clock: f.clock.Now}))
	f.t.Cleanup(func() { _ = other.db.Close() })
	other.Service = account.New(other.db, account.Options{CheapPasswords: true})
	return &other
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

// wantCode checks a refusal's code; "" wants no error.
func wantCode(t testing.TB, err error, code string) {
	t.Helper()
	refusal, ok := errors.AsType[*reconcile.Error](err)
	if code == "" && err != nil || code != "" && (!ok || refusal.Code != code) {
		t.Fatalf("got error %v, want code %q", err, code)
	}
}

func (f *fixture) add(name string, role reconcile.Role) reconcile.Actor {
	return must(f.AddUser(f.t.Context(), system, name, role, password)).Actor()
}

func (f *fixture) token(request account.TokenRequest) string {
	f.t.Helper()
	secret, _, err := f.CreateToken(f.t.Context(), system, request)
	wantCode(f.t, err, "")
	return secret
}

func (f *fixture) signIn(name string) account.Session {
	return must(f.SignIn(f.t.Context(), account.Credentials{Name: name, Password: password}))
}

// race runs try many times at once, and counts the successes.
func race(n int, try func(i int) error) int {
	var (
		group sync.WaitGroup
		won   atomic.Int32
	)
	for i := range n {
		group.Go(func() {
			if try(i) == nil {
				won.Add(1)
			}
		})
	}
	group.Wait()
	return int(won.Load())
}

func TestNameIsOneUserHoweverItIsTyped(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	user := f.add(" Opérateur One\r\n", "Operator ")
	if user.Name != "Opérateur One" || user.Role != reconcile.RoleOperator {
		t.Fatalf("stored as %+v", user)
	}
	for _, typed := range []string{"opérateur one", "OPÉRATEUR  ONE ", "Ope\u0301rateur\u00a0One"} {
		if got := f.signIn(typed).Actor; got != user {
			t.Errorf("%q signed in as %+v", typed, got)
		}
		wantCode(t, errOf(f.AddUser(ctx, system, typed, reconcile.RoleViewer, password)), "name_taken")
	}
	if got := must(f.User(ctx, " "+user.ID+" ")).Actor(); got != user {
		t.Errorf("the id found %+v", got)
	}
}

func TestBadUserIsRefusedWithItsField(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct{ name, role, password, field string }{
		{" ", "viewer", password, "name"},
		{"a\nb", "viewer", password, "name"},
		{"ad\u200bmin", "viewer", password, "name"},
		{strings.Repeat("n", 256), "viewer", password, "name"},
		{"reckon", "viewer", password, "name"},
		{"usr_abc", "viewer", password, "name"},
		{"a", "agent", password, "role"},
		{"a", "system", password, "role"},
		{"a", "viewer", "seven77", "password"},
		{"a", "viewer", "         ", "password"},
		{"a", "viewer", "two lines\nof text", "password"},
		{"a", "viewer", strings.Repeat("p", 1025), "password"},
	} {
		refusal, ok := errors.AsType[*reconcile.Error](errOf(f.AddUser(t.Context(), system, c.name, reconcile.Role(c.role), c.password)))
		if !ok || refusal.Kind != reconcile.Invalid || !slices.Equal(refusal.Fields, []string{c.field}) {
			t.Errorf("%.60q: got %v, want a fault in %s", c, refusal, c.field)
		}
	}
	if !must(f.NeedsSetup(t.Context())) {
		t.Error("a refused user was stored")
	}
}

func TestOnlyAnAdminManagesAccounts(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	f.add("other", reconcile.RoleViewer)
	for _, by := range []reconcile.Actor{f.add("viewer", "viewer"), f.add("operator", "operator"), reconcile.Agent("bot"), {}} {
		_, _, tokenErr := f.CreateToken(ctx, by, account.TokenRequest{Agent: "bot"})
		for _, err := range []error{
			errOf(f.AddUser(ctx, by, "new", reconcile.RoleAdmin, password)),
			errOf(f.AddUserWithoutPassword(ctx, by, "new", reconcile.RoleAdmin)),
			errOf(f.SetRole(ctx, by, "viewer", reconcile.RoleAdmin)),
			errOf(f.Disable(ctx, by, "other")),
			errOf(f.Enable(ctx, by, "other")),
			errOf(f.ResetPassword(ctx, by, "other", password)),
			tokenErr,
		} {
			wantCode(t, err, "forbidden")
		}
	}
}

func TestLastAdminStaysUnlessTheCommandLineSaysSo(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	admins := []reconcile.Actor{f.add("admin-0", "admin"), f.add("admin-1", "admin")}
	if won := race(2, func(i int) error { return errOf(f.Disable(ctx, admins[i], admins[1-i].ID)) }); won != 1 {
		t.Fatalf("%d of two admins disabled the other", won)
	}
	last := must(f.Deciders(ctx))[0].Actor()
	session := f.signIn(last.Name)
	wantCode(t, errOf(f.Disable(ctx, last, last.ID)), "last_admin")
	wantCode(t, errOf(f.SetRole(ctx, last, last.ID, reconcile.RoleOperator)), "last_admin")
	if got := must(f.Resume(ctx, session.Secret)); got != last {
		t.Errorf("a refused change left %+v", got)
	}
	wantCode(t, errOf(f.Disable(ctx, system, last.ID)), "")
}

func TestChangesFromAnotherProcessActAtOnce(t *testing.T) {
	server, ctx := newFixture(t), t.Context()
	command := server.anotherProcess()
	command.add("operator", reconcile.RoleOperator)
	token, session := command.token(account.TokenRequest{User: "operator"}), server.signIn("operator").Secret
	link := must(server.SignInLink(ctx, "operator"))
	if !must(server.Authenticate(ctx, token)).MayDecide() {
		t.Fatal("an operator's token may not decide")
	}

	must(command.SetRole(ctx, system, "operator", reconcile.RoleViewer))
	if must(server.Authenticate(ctx, token)).MayDecide() || must(server.Resume(ctx, session)).MayDecide() {
		t.Error("a demoted user may still decide")
	}

	must(command.Disable(ctx, system, "operator"))
	wantCode(t, errOf(server.SignIn(ctx, account.Credentials{Name: "operator", Password: password})), "wrong_password")
	wantCode(t, errOf(server.SignInLink(ctx, "operator")), "user_disabled")
	for range 2 { // enabling brings none of them back
		wantCode(t, errOf(server.Authenticate(ctx, token)), "unauthenticated")
		wantCode(t, errOf(server.Resume(ctx, session)), "unauthenticated")
		wantCode(t, errOf(server.SignInByLink(ctx, link)), "bad_link")
		must(command.Enable(ctx, system, "operator"))
	}
	server.signIn("operator")
}

func TestDecidersAreEnabledOperatorsAndAdmins(t *testing.T) {
	f := newFixture(t)
	for name, role := range map[string]reconcile.Role{"b": "admin", "C": "operator", "a": "viewer", "d": "operator"} {
		f.add(name, role)
	}
	must(f.Disable(t.Context(), system, "d"))
	if got := must(f.Deciders(t.Context())); len(got) != 2 || got[0].Name != "b" || got[1].Name != "C" {
		t.Errorf("got %+v", got)
	}
}

func TestEveryChangeIsAnEventWhoseLeafHoldsNoName(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	const name = "private-name"
	user := f.add(name, reconcile.RoleViewer)
	wantCode(t, f.SignOut(ctx, f.signIn(name).Secret), "")
	f.token(account.TokenRequest{User: name, Label: "private-label"})
	must(f.ResetPassword(ctx, system, name, password))
	for range 2 { // a repeat changes nothing, so it is no event
		must(f.SetRole(ctx, system, name, reconcile.RoleOperator))
		must(f.Disable(ctx, system, name))
	}
	must(f.Enable(ctx, system, name))

	var kinds []reconcile.EventType
	for _, event := range must(f.db.Stream(ctx, reconcile.SystemStream)) {
		kinds = append(kinds, event.Type)
		leaf := must(event.Encode()).Leaf.String()
		if strings.Contains(leaf, "private") || event.Facts.Related[0] != user.ID || event.Payload.Name != name {
			t.Errorf("leaf %s, payload %+v", leaf, event.Payload)
		}
	}
	want := []reconcile.EventType{
		"user.added", "user.signed_in", "user.signed_out", "token.created", "user.password_changed",
		"user.role_changed", "user.disabled", "token.revoked", "user.enabled",
	}
	if diff := cmp.Diff(want, kinds); diff != "" {
		t.Error(diff)
	}
}
