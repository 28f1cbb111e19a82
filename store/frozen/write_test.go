package frozen_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reckon/reckon/handlers/server/servertest"
	"github.com/reckon/reckon/reconcile"
	"github.com/reckon/reckon/reconcile/account"
	"github.com/reckon/reckon/reconcile/audit"
	"github.com/reckon/reckon/reconcile/service"
	"github.com/reckon/reckon/reconcile/sim"
	"github.com/reckon/reckon/store/storetest"
)

type fields = servertest.Fields

var refund = servertest.Refund

const (
	password = "a long password"
	policies = `policies: {refund: {owner: payments, agent_limit: {EUR: "500.00"}, second_approver_above: {EUR: "100.00"}}}`
)

func (f folder) write(t *testing.T, name string, data []byte) {
	if strings.HasSuffix(name, ".gz") {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, err := packer.Write(data)
		check(t, errors.Join(err, packer.Close()))
		data = packed.Bytes()
	}
	check(t, os.WriteFile(filepath.Join(string(f), name), data, 0o600))
}

// past is an installation that is given a history.
type past struct {
	*servertest.Shop
	t *testing.T
	// ids and requests are by the name of their story.
	ids      map[string]string
	requests map[string]fields
}

// ask returns a story's request, and notes it to be asked again.
func (p past) ask(story string, pairs ...any) fields {
	request := refund("ch_" + story).With(pairs...)
	p.ids[story], p.requests[story] = p.Store.Secret().OperationID(request["key"].(string)), request
	return request
}

func euros(number string) fields { return fields{"number": number, "currency": "EUR"} }

// settle makes the cases that are over.
func (p past) settle(approver *servertest.Caller) {
	t, ctx := p.t, p.t.Context()
	p.Agent.Do(http.MethodPut, "/v1/runs/ticket-77/steps/looked-up", fields{"state": fields{"customer": "Müller"}}).Want(200)
	p.Try(p.ask("clean", "run", "ticket-77", "params", jsontext.Value(`{"charge":"ch_clean","amount":4800,"ledger":12345678901234567890.10}`)), sim.Fault{})
	p.Try(p.ask("found"), sim.LostReply)
	p.Begin(p.requests["found"].With("amount", euros("4.80"))).Want(422)
	p.Agent.End(p.Begin(p.ask("refused")), fields{"outcome": "failed", "retryable": false, "error": "The charge is disputed."}).Want(200)

	p.Try(p.ask("retried", "provider", "bank", "amount", euros("148.00"),
		"authorization", fields{"by": "returns policy", "reference": "return-8841"}), sim.LostRequest)
	p.Operator.Decide(p.ids["retried"], "reject", "allow_retry", true, "override", true).Want(200)
	approver.Decide(p.ids["retried"], "approve").Want(200)
	p.Try(p.requests["retried"], sim.Fault{}).Has("operation.state", "confirmed")

	ref := p.Try(p.ask("undone"), sim.Fault{}).Text("operation.provider_refs.0")
	p.Operator.Decide(p.ids["undone"], "compensate", "by", "connector", "provider_ref", ref).Want(200)
	for _, story := range []string{"abandoned", "erased"} {
		p.Agent.Post("/v1/reports", p.ask(story, "provider", "bank")).Want(201)
	}
	p.Operator.Decide(p.ids["abandoned"], "abandon").Want(200)
	p.Operator.Decide(p.ids["erased"], "confirm", "provider_ref", "re_erased").Want(200)
	_, err := service.Eraser{Store: p.Store}.Operation(ctx, reconcile.System, p.ids["erased"])
	check(t, err)
	for _, ref := range []string{"re_once", "re_twice"} {
		p.Agent.Post("/v1/reports", p.ask("duplicated", "provider", "bank").With("outcome", "succeeded", "provider_ref", ref, "request_id", ref)).Want(201)
	}
	p.Pass(2 * time.Hour)
}

// leaveOpen makes the cases that a later version has to finish.
func (p past) leaveOpen() {
	p.Try(p.ask("doubted"), sim.LostRequest)
	p.Begin(p.ask("rival", "subject", "ch_abandoned")).Want(202)
	p.Begin(p.ask("large", "amount", euros("900.00"))).Want(202)
	p.Agent.Post("/v1/reports", p.ask("proposed", "provider", "bank", "amount", euros("250.00"))).Want(201)
	p.Operator.Decide(p.ids["proposed"], "confirm").Want(200, "operation.proposal.decision", "confirm")
	_, err := p.Service.Note(p.t.Context(), p.Operator.Actor, p.ids["proposed"], "form-1", "The bank will ring back.")
	check(p.t, err)
	p.Operator.Post("/v1/providers/mail/pause", fields{"reason": "An outage."})
	p.Pass(time.Minute)
	p.Begin(p.ask("out", "request_id", "first", "timeout", "10m")).Want(201)
}

// fill writes the folder afresh.
func (f folder) fill(t *testing.T) {
	check(t, errors.Join(os.RemoveAll(string(f)), os.MkdirAll(string(f), 0o750)))
	f.signWith(t)
	ctx := t.Context()
	p := past{t: t, ids: map[string]string{}, requests: map[string]fields{}, Shop: servertest.NewShop(t, servertest.ShopOptions{
		Declared: []string{sim.Lookup, sim.Cancel, "key_retention: 24h"},
		Options:  servertest.Options{DB: storetest.SQLite(t), Config: policies},
	})}
	approver, revoked := p.NewUser("approver", reconcile.RoleAdmin), p.NewAgent("retired")
	tokens, err := p.Accounts.Tokens(ctx, reconcile.System)
	check(t, err)
	_, err = p.Accounts.RevokeToken(ctx, reconcile.System, tokens[slices.IndexFunc(tokens, func(k account.Token) bool { return k.Holder.Name == "retired" })].ID)
	check(t, err)
	p.settle(approver)

	kept, err := p.Audit.Seal(ctx)
	check(t, err)
	f.write(t, checkpointFile, []byte(kept.Note))
	f.write(t, publicKeyFile, []byte(p.Audit.PublicKey()+"\n"))
	for _, story := range []string{"retried", "undone", "erased"} {
		f.write(t, strings.Replace(bundleFiles, "*", story, 1), export(t, p.Server, p.ids[story]))
	}
	check(t, audit.StartLog(ctx, p.Store, reconcile.System, "Restored."))
	p.leaveOpen()
	_, err = p.Accounts.AddUser(ctx, reconcile.System, "auditor", reconcile.RoleViewer, password)
	check(t, err)
	session, err := p.Accounts.SignIn(ctx, account.Credentials{Name: "auditor", Password: password})
	check(t, err)

	want := expected{At: p.Service.Now(), Passwords: map[string]string{"auditor": password}, Session: session.Secret,
		// Nothing is asked of the provider from here on, and it would not be there.
		Config: strings.ReplaceAll(p.Options.Config, p.ProviderURL, "https://shop.invalid")}
	s := servertest.NewEmpty(t, servertest.Options{DB: p.Options.DB, Config: want.Config, Clock: sim.NewStillClock(want.At)})
	f.copyDatabase(t, s, &want)
	want.Exchanges = p.exchanges(approver.Token, revoked.Token)
	for i := range want.Exchanges {
		e := &want.Exchanges[i]
		reply := e.play(t, s)
		e.Status, e.Reply = reply.Status, jsontext.Value(reply.Body)
		t.Log(e.Method, e.Path, reply.Status, reply.Text("next"), reply.Text("reason"), reply.Text("operation.key"), reply.Text("operation.state"))
	}
	data, err := json.Marshal(want, jsontext.WithIndent(" "), jsontext.PreserveRawStrings(true))
	check(t, err)
	f.write(t, expectedFile, data)
}

func (f folder) copyDatabase(t *testing.T, s *servertest.Server, want *expected) {
	raw, path := storetest.OpenRaw(t, s.Options.DB), storetest.SQLite(t)
	if states := raw.Rows(`SELECT DISTINCT state FROM operations`); len(states) != len(reconcile.States) {
		t.Fatalf("the operations are only %v", states)
	}
	raw.Exec(`VACUUM INTO '` + path + `'`)
	data, err := os.ReadFile(path)
	check(t, err)
	f.write(t, databaseFile, data)

	report, err := audit.Verify(t.Context(), s.Store, "")
	check(t, err)
	want.Events, want.Operations = report.Events, report.Operations
	want.Counts, err = s.Service.Counts(t.Context(), reconcile.System, reconcile.Filter{})
	check(t, err)
}

// exchanges reads everything, asks for every operation again, and carries on with the open ones.
func (p past) exchanges(approver, revoked string) (all []exchange) {
	get := func(token, path string) {
		all = append(all, exchange{Token: token, Method: http.MethodGet, Path: path})
	}
	post := func(token, path string, body fields) {
		request, err := json.Marshal(body)
		check(p.t, err)
		all = append(all, exchange{Token: token, Method: http.MethodPost, Path: path, Request: request})
	}
	agent := p.Agent.Token
	get(revoked, "/v1/operations")
	for _, query := range []string{"", "?review=open", "?subject=ch_erased", "?reference=return-8841", "?provider_ref=re_twice"} {
		get(p.Operator.Token, "/v1/operations"+query)
	}
	get(agent, "/v1/runs/ticket-77")
	for _, id := range p.ids {
		get(agent, "/v1/operations/"+id+"/explanation")
	}
	for _, request := range p.requests {
		post(agent, "/v1/operations", request)
	}
	post(agent, "/v1/operations", p.requests["erased"].With("amount", euros("4.80")))
	post(agent, "/v1/operations", p.requests["erased"].With("key", "reworded"))
	post(agent, "/v1/operations", refund("ch_paused").With("provider", "mail"))
	post(agent, "/v1/operations", refund("ch_new"))
	post(agent, "/v1/operations/"+p.ids["out"]+"/attempts/1/outcome", fields{"outcome": "succeeded"})
	post(approver, "/v1/operations/"+p.ids["proposed"]+"/decisions",
		fields{"decision": "approve", "reason": "The bank rang.", "version": p.Agent.Read(p.ids["proposed"]).Get("operation.version").Int()})
	return all
}
