package server_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/reckon/reckon/handlers/server/servertest"
	"github.com/reckon/reckon/reconcile"
	"github.com/reckon/reckon/views"
)

var noon = time.Date(2030, 3, 4, 12, 0, 0, 0, time.UTC)

func noError[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// probe is one request to one route.
type probe struct{ route, method, path, body string }

// visitor is the header by which a caller is known.
type visitor struct{ header, value string }

func bearing(c *servertest.Caller) visitor { return visitor{"Authorization", "Bearer " + c.Token} }

func signIn(t *testing.T, s *servertest.Server, name string) visitor {
	link := noError(s.Accounts.SignInLink(t.Context(), name))
	return visitor{"Cookie", "reckon_session=" + noError(s.Accounts.SignInByLink(t.Context(), link)).Secret}
}

// ask returns the status, and the headers and body as one text.
func ask(s *servertest.Server, v visitor, p probe) (int, string) {
	request, reply := httptest.NewRequest(p.method, s.URL+p.path, strings.NewReader(p.body)), httptest.NewRecorder()
	request.Header.Set(v.header, v.value)
	request.Header.Set("X-Request-Id", "probe")
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if strings.HasPrefix(p.body, "{") {
		request.Header.Set("Content-Type", "application/json")
	}
	s.ServeHTTP(reply, request)
	reply.Header().Del("Date")
	return reply.Code, fmt.Sprintln(reply.Code, reply.Header()) + reply.Body.String()
}

// theirCurrency is short enough to turn up inside a random id.
var theirCurrency = regexp.MustCompile(`\bCHF\b`)

// containsAny returns the first of the parts that a text holds, or "".
func containsAny(text string, parts ...string) string {
	for _, part := range parts {
		if strings.Contains(text, part) && (part != "CHF" || theirCurrency.MatchString(text)) {
			return part
		}
	}
	return ""
}

// walkedConfig lets the outsiders into the gateway's list of agents, so that only their teams keep them out.
const walkedConfig = `
providers:
  shop:
    teams: [support]
    actions:
      credit: &kept
        statement: {format: table, object: {marker: item.Text, amount: {field: item.Amount, currency_field: item.Currency}, at: item.Date}, show: [item.Text]}
  vaultbank:
    teams: [treasury]
    url: %s
    gateway: {agents: [treasury-bot, support-bot, agent]}
    actions:
      wiring: *kept
      transfer:
        send: {post: /1, marker: marker}
        object: {ref: item.id, marker: item.marker}
policies:
  shop/refund: {budgets: [{per: agent, within: 1h, count: 90}]}
  vaultbank/wiring: {budgets: [{per: subject, within: 1h, amount: {CHF: "8000"}}]}
`

// What only treasury may know.
const (
	theirProvider, theirAction, theirKey = "vaultbank", "wiring", "their-key"
	theirSubject, theirRun, theirStep    = "their-subject", "their-run", "their-step"
	theirIBAN, theirRef, theirWords      = "DE02120300000000202051", "their-ref", "confidential"
	theirStatement                       = "Date,Text,Amount,Currency\n2030-03-04," + theirWords + ",12.34,CHF\n"
)

// walk visits every route as someone outside treasury.
type walk struct {
	company
	t *testing.T
	// names are put in each place of a path and of a query. secrets must never come back, unless they were sent.
	names, secrets []string
	theirs, ours   string
}

// treasuryWorks leaves operations in many states, with notes, steps, a statement, a pause, a token and a full budget.
func (w *walk) treasuryWorks() {
	payout := func(key string, pairs ...any) servertest.Fields {
		return servertest.Fields{
			"key": key, "action": theirAction, "provider": theirProvider, "subject": theirSubject + key, "run": theirRun,
			"params": servertest.Fields{"iban": theirIBAN}, "amount": servertest.Fields{"number": "7391.55", "currency": "CHF"},
		}.With(pairs...)
	}
	decided := inDoubt(w.treasuryBot, payout("2", "run", "shared-run", "action", "refund"))
	w.secrets = append(w.secrets, decided,
		inDoubt(w.treasuryBot, payout(theirKey, "subject", theirSubject)),
		inDoubt(w.treasuryBot, payout("3", "outcome", "succeeded", "provider_ref", theirRef)),
		inDoubt(w.treasuryBot, payout("4", "subject", "ours")),
		w.treasuryBot.Post("/v1/operations", payout("5")).Has("next", "send").ID(),
		w.treasuryBot.Post("/v1/operations", payout("6", "amount", servertest.Fields{"number": "8001", "currency": "CHF"})).Has("reason", "over_budget").ID(),
		w.NewUser("their-colleague", reconcile.RoleViewer, "treasury").Actor.ID)
	w.treasurer.Decide(decided, "abandon", "reason", theirWords).Want(http.StatusOK)
	noError(w.Service.Note(w.t.Context(), w.treasurer.Actor, w.theirs, "", theirWords))
	for _, run := range []string{theirRun, "shared-run"} {
		w.treasuryBot.Do(http.MethodPut, "/v1/runs/"+run+"/steps/"+theirStep, servertest.Fields{"state": theirIBAN}).Want(http.StatusOK)
	}
	w.treasurer.Post("/v1/providers/"+theirProvider+"/statements", theirStatement).Want(http.StatusOK, "unexplained", 1)
	w.treasurer.Post("/v1/providers/"+theirProvider+"/pause", servertest.Fields{"reason": theirWords}).Want(http.StatusOK)
}

var placeholder = regexp.MustCompile(`\{[^}]*\}|\*`)

// paths fills a pattern's places with every combination of the names.
func (w *walk) paths(pattern string) (paths []string) {
	at := placeholder.FindStringIndex(pattern)
	if at == nil {
		return []string{pattern}
	}
	for _, name := range []string{w.theirs, w.ours, theirProvider, "shop", theirRun, "shared-run", theirStep, "1"} {
		paths = append(paths, w.paths(pattern[:at[0]]+name+pattern[at[1]:])...)
	}
	return paths
}

// queries are those that a page takes, and each parameter that the API's description gives the route.
func (w *walk) queries(pattern string) []string {
	queries := []string{""}
	if !placeholder.MatchString(pattern) && !forPrograms(pattern) {
		queries = append(queries, "tab=all", "tab=all&sort=amount", "tab=settled", "tab=checking", "tab=all&min=1", "view=groups", "period=all", "who=treasurer", "kind=accounts")
		for _, name := range w.names {
			queries = append(queries, "q="+name, "tab=all&provider="+name)
		}
	}
	for _, parameter := range w.admin.Get("/v1/openapi.json").Get("paths").Map()[pattern].Get(`get.parameters.#(in=="query")#`).Array() {
		values := w.names
		if choices := parameter.Get("schema.enum"); choices.Exists() {
			values = strings.Fields(strings.NewReplacer(`"`, "", "[", "", "]", "", ",", " ").Replace(choices.Raw))
		}
		for _, value := range values {
			queries = append(queries, parameter.Get("name").Str+"="+value)
		}
	}
	return append(queries, "case="+w.theirs, "kind=unexplained")
}

// bodies try each kind of write on treasury's operation, key and provider, as JSON and as a form.
func (w *walk) bodies(asForm bool) (bodies []string) {
	version := w.admin.Read(w.theirs).Get("operation.version").Int()
	if asForm {
		for _, act := range []string{views.BulkDecide, views.BulkAssign, views.BulkCheck} {
			bodies = append(bodies, url.Values{
				"act": {act}, "choice": {"abandon"}, "version": {fmt.Sprint(version)}, "reason": {"x"}, "note": {"x"}, "owner": {"supporter"}, "for": {"1h"},
				"case": {fmt.Sprint(w.theirs, ":", version, ":0")}, "provider": {theirProvider}, views.UnknownField: {"on"}, "teams": {"treasury"},
			}.Encode())
		}
		return bodies
	}
	for _, fields := range []servertest.Fields{
		{}, {"reason": "x"}, {"state": 1}, {"outcome": "succeeded"}, {"decision": "abandon", "version": version, "reason": "x"},
		{"decision": "abandon", "reason": "x", "operations": []servertest.Fields{{"id": w.theirs, "version": version}}},
		refundAt(theirProvider, "new"), refundAt("shop", "new", "key", theirKey), refundAt("shop", "new", "compensates", w.theirs),
	} {
		bodies = append(bodies, string(noError(json.Marshal(fields))))
	}
	return append(bodies, theirStatement)
}

func forPrograms(path string) bool { return strings.HasPrefix(path, "/v1/") || path == "/metrics" }

// probes returns the requests for every route that reads, or for every other.
func (w *walk) probes(reading bool) (probes []probe) {
	for _, route := range w.Routes() {
		method, pattern, _ := strings.Cut(route, " ")
		if (method == http.MethodGet) != reading {
			continue
		}
		queries, bodies := w.queries(pattern), []string{""}
		if !reading {
			queries, bodies = queries[:1], w.bodies(!forPrograms(pattern))
		}
		for _, path := range w.paths(pattern) {
			for _, query := range queries {
				for _, body := range bodies {
					probes = append(probes, probe{route, method, strings.TrimSuffix(path+"?"+query, "?"), body})
				}
			}
		}
	}
	return probes
}

// secretIn returns a secret that a reply holds and its request did not, or "".
func (w *walk) secretIn(reply string, p probe) string {
	return containsAny(reply, slices.DeleteFunc(slices.Clone(w.secrets), func(secret string) bool { return strings.Contains(p.path+p.body, secret) })...)
}

func (w *walk) logSize() string {
	return strings.Split(noError(w.Audit.Seal(w.t.Context())).Note, "\n")[1]
}

// treasurysRecord is every event at its provider, and its steps.
func (w *walk) treasurysRecord() string {
	return w.admin.Get("/v1/events?limit=1000").Get(`items.#(facts.provider=="`+theirProvider+`")#`).Raw +
		w.admin.Get("/v1/runs/"+theirRun+"/steps/"+theirStep).Want(http.StatusOK).Body
}

// The routes come from the router, so a new one is walked too. Each read must answer
// the same before and after treasury has worked, which also shows that no count moves.
func TestAnOutsiderFindsNothingOnAnyRoute(t *testing.T) {
	var asked atomic.Int64
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		_, _ = fmt.Fprintf(w, `{"id": "1", "iban": %q}`, theirIBAN)
	}))
	defer provider.Close()
	w := &walk{company: newCompany(t, fmt.Sprintf(walkedConfig, provider.URL)), t: t}
	w.theirs, w.ours = w.Store.Secret().OperationID(theirKey), inDoubt(w.supportBot, refundAt("shop", "ours", "run", "shared-run"))
	w.names = []string{w.theirs, theirProvider, theirAction, theirKey, theirSubject, theirRun, theirRef, theirIBAN, theirWords, "7391.55", "CHF", "refund", "unexplained"}
	w.secrets = append([]string{theirStep, "7,391.55", "their-colleague"}, w.names[:len(w.names)-2]...)
	browser, adminBrowser := signIn(t, w.Server, "supporter"), signIn(t, w.Server, "admin")
	visitors := func(p probe) []visitor {
		if forPrograms(p.path) {
			return []visitor{bearing(w.supportBot), bearing(w.supporter), bearing(w.Agent)}
		}
		return []visitor{browser}
	}
	reads := w.probes(true)
	readAll := func() (replies []string, size string) {
		size = w.logSize()
		for _, p := range reads {
			var reply string
			for _, v := range visitors(p) {
				_, text := ask(w.Server, v, p)
				reply += text
			}
			replies = append(replies, reply)
		}
		return replies, size
	}
	before, sizeBefore := readAll()
	w.treasuryWorks()
	after, sizeAfter := readAll()

	// A form's random id differs each time. The audit log's size, hashes and signatures may show.
	allowed := regexp.MustCompile(`\b[A-Z2-7]{26}\b|"path": \[[^\]]*\]|[\w+/]{43,}=*|(\\n|\b)(` + sizeBefore + `|` + sizeAfter + `)\b`)
	failed, shownToAdmin := map[string]bool{}, map[string]bool{}
	for i, p := range reads {
		problem := w.secretIn(after[i], p)
		if problem == "" && before[i] != after[i] {
			problem = cmp.Diff(allowed.ReplaceAllString(before[i], ""), allowed.ReplaceAllString(after[i], ""))
		}
		if problem != "" && !failed[p.route] {
			failed[p.route] = true
			t.Errorf("GET %s shows treasury's work: %s", p.path, problem)
		}
		if admin := map[bool]visitor{true: bearing(w.admin), false: adminBrowser}[forPrograms(p.path)]; !shownToAdmin[p.route] {
			if _, text := ask(w.Server, admin, p); w.secretIn(text, p) != "" {
				shownToAdmin[p.route] = true
			}
		}
	}
	// The same requests show an admin the secrets, so they do reach what they are to test.
	for _, route := range []string{"/metrics", "/v1/events", "/v1/operations", "/v1/runs/{run}/steps/{step}", "/v1/providers/{name}/books", "/books/{provider}", "/queue.csv", "/audit", "/overview", "/cases/{id}/bundle.json"} {
		if !shownToAdmin["GET "+route] {
			t.Errorf("%s shows an admin nothing of treasury's; these do: %v", route, slices.Sorted(maps.Keys(shownToAdmin)))
		}
	}

	record := w.treasurysRecord()
	for _, p := range w.probes(false) {
		for _, v := range visitors(p) {
			status, text := ask(w.Server, v, p)
			if secret := w.secretIn(text, p); (secret != "" || status == http.StatusInternalServerError) && !failed[p.route] {
				failed[p.route] = true
				t.Errorf("%s %s with %s shows %q:\n%s", p.method, p.path, p.body, secret, text)
			}
			if strings.Contains(text, "reckon_session=;") {
				browser = signIn(t, w.Server, "supporter")
			}
		}
	}
	if diff := cmp.Diff(record, w.treasurysRecord()); diff != "" {
		t.Errorf("an outsider changed treasury's record:\n%s", diff)
	}
	if asked.Load() > 0 {
		t.Error("an outsider reached treasury's provider")
	}
	w.treasuryBot.Get("/v1/gateway/"+theirProvider+"/1").Want(http.StatusOK, "iban", theirIBAN)
}
