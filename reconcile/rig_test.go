package reconcile_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	r "github.com/reckon/reckon/reconcile"
)

var (
	agent    = r.Agent("agent")
	operator = r.Actor{ID: "operator", Name: "operator", Role: r.RoleOperator}
	secret   = r.Secret("rules")
	start    = time.Date(2027, 1, 5, 12, 0, 0, 0, time.UTC)
)

// rig holds operations in memory and applies the rules to them as the service does, with no database.
type rig struct {
	t        testing.TB
	now      time.Time
	settings *r.Settings
	history  r.ContractHistory
	controls r.Controls
	ops      []*r.Operation
	owners   map[string]string
	// strict also checks that a record changes only with an event, which is slow.
	strict bool
}

func newRig(t testing.TB, contract r.Contract, policy r.Policy) *rig {
	k := &rig{t: t, now: start, owners: map[string]string{}, strict: true}
	k.configure(contract, policy)
	return k
}

func (k *rig) configure(contract r.Contract, policy r.Policy) {
	k.settings = &r.Settings{Defaults: policy, Providers: map[string]r.Provider{"shop": {Actions: map[string]r.Contract{"refund": contract}}}}
	k.history, _ = k.history.With(k.settings, k.now)
}

func euros(number string) *r.Amount { return &r.Amount{Number: number, Currency: "EUR"} }

// refund is a request for €48.00 on the one subject that all of a rig's operations share.
func refund(key string) r.Request {
	return r.Request{Key: key, Intent: r.Intent{Action: "refund", Provider: "shop", Subject: "ch_1", Params: []byte(`{"amount":4800}`), Amount: euros("48.00")}}
}

func (k *rig) op(key string) *r.Operation { return k.byID(secret.OperationID(key)) }

func (k *rig) byID(id string) *r.Operation {
	if i := slices.IndexFunc(k.ops, func(op *r.Operation) bool { return op.ID == id }); i >= 0 {
		return k.ops[i]
	}
	return nil
}

func (k *rig) world(op *r.Operation) r.World {
	k.now = k.now.Add(time.Microsecond)
	w := r.World{
		Now: k.now, Secret: secret, Contract: k.settings.Contract(op), Policy: k.settings.Policy(op), History: k.history,
		Controls: k.controls, Owners: k.owners, Link: func(string) string { return "" },
	}
	if op.Compensates != nil {
		w.Parent, w.Owners = k.byID(op.Compensates.ID), map[string]string{}
	}
	w.Rivals, _ = r.FindRivals(op, func(q r.RivalQuery) (rivals []r.Rival, _ error) {
		for _, other := range k.ops {
			rival := other.AsRival()
			rank, _ := rival.Rank()
			fits := q.Any || rank == q.Rank && q.Referenced == (rival.Reference != "") && (q.Reference == "" || q.Reference == rival.Reference)
			if other.RivalGroup() == q.Group && other.ID != q.Except && fits {
				rivals = append(rivals, rival)
			}
		}
		return rivals, nil
	})
	return w
}

// do runs a command, which may be nil, and settles the operation and those that it affects.
func (k *rig) do(op *r.Operation, actor r.Actor, command func(*r.Draft) error) (err error) {
	var stored []byte
	if k.strict {
		stored, _ = json.Marshal(op)
	}
	d := r.Open(op, k.world(op), actor)
	if command != nil {
		err = command(d)
	}
	r.Conclude(d)
	if k.strict && len(d.Events) == 0 {
		if now, _ := json.Marshal(op); string(now) != string(stored) {
			k.t.Fatalf("the record changed without an event:\n%s\n%s", stored, now)
		}
	}
	k.spread(d)
	return err
}

func (k *rig) spread(d *r.Draft) {
	if d.Parent != nil {
		_ = k.do(d.Parent, r.System, func(parent *r.Draft) error { r.FollowUndo(parent, d); return nil })
	}
	groups, ids := d.Affected()
	for _, other := range k.ops {
		if other != d.Op && other.Wakeable() && (slices.Contains(groups, other.RivalGroup()) || slices.Contains(ids, other.ID)) {
			other.Schedule.WakeAt = k.now
		}
	}
}

// request records or finds the operation that a request names, and runs a command on it.
func (k *rig) request(request r.Request, target *r.Target, actor r.Actor, command func(*r.Draft, *r.Difference) error) error {
	if err := request.Clean(); err != nil {
		k.t.Fatal(err)
	}
	fresh, err := r.NewOperation(&request, target, secret, k.settings)
	if err != nil {
		k.t.Fatal(err)
	}
	if op := k.op(request.Key); op != nil {
		return k.do(op, actor, func(d *r.Draft) error {
			change, _ := r.Compare(d, &request)
			if change != nil && r.Replaceable(d, &request, change) {
				r.Replace(d, fresh, request.Authorization, change, k.world(fresh))
				change = nil
			}
			return command(d, change)
		})
	}
	k.ops = append(k.ops, fresh)
	d := r.Record(fresh, request.Authorization, "salt", k.world(fresh), actor)
	err = command(d, nil)
	r.Conclude(d)
	k.spread(d)
	return err
}

// ask returns the attempt that was granted, or nil.
func (k *rig) ask(request r.Request) (attempt *r.Attempt, err error) {
	err = k.request(request, nil, agent, func(d *r.Draft, change *r.Difference) error {
		if change != nil {
			return r.RefuseChange(d, &request, change)
		}
		if grant := r.Ask(d, "", cmp.Or(request.Timeout, r.DefaultTimeout), nil); grant != nil {
			attempt = new(*grant.Attempt)
		}
		return nil
	})
	return attempt, err
}

// end reports on an attempt. shown is what the contract makes of the result.
func (k *rig) end(op *r.Operation, attempt int, ending r.Ending, shown r.Object) error {
	return k.do(op, op.Attempts[attempt-1].Agent, func(d *r.Draft) error {
		ending.Read(shown, d.Contract)
		return r.End(d, attempt, ending)
	})
}

func (k *rig) report(request r.Request, sent r.Sending) error {
	return k.request(request, nil, agent, func(d *r.Draft, change *r.Difference) error {
		_, err := r.ReportSend(d, &request, change, sent)
		return err
	})
}

func (k *rig) observe(op *r.Operation, source r.Source, lookup r.Lookup) {
	_ = k.do(op, r.System, func(d *r.Draft) error {
		lookup.Started = d.Now
		if flag := r.Observe(d, source, lookup); flag != nil {
			k.controls = append(k.controls, *flag)
		}
		return nil
	})
}

func (k *rig) decide(op *r.Operation, person r.Actor, request r.DecisionRequest) error {
	var order *r.Order
	err := k.do(op, person, func(d *r.Draft) (err error) {
		request.Version = cmp.Or(request.Version, op.Version)
		order, err = r.Decide(d, request)
		return err
	})
	if order != nil {
		err = k.request(order.Request, &order.Target, person, func(*r.Draft, *r.Difference) error { return nil })
	}
	return err
}

func (k *rig) caseOf(op *r.Operation) (c *r.Case) {
	_ = k.do(op, r.System, nil)
	return r.NewCase(r.Open(op, k.world(op), r.System), operator)
}

// pass lets time go by, and stops to do each piece of work when it is due. work is called for each operation then.
func (k *rig) pass(span time.Duration, work func(*r.Operation)) {
	for end, turns := k.now.Add(span), 0; ; turns++ {
		next := end
		for _, op := range k.ops {
			if at := op.Schedule.WakeAt; !at.IsZero() && !at.After(k.now) {
				_ = k.do(op, r.System, nil)
			}
			work(op)
		}
		for _, op := range k.ops {
			for _, at := range []time.Time{op.Schedule.WakeAt, op.Schedule.CheckAt} {
				if !at.IsZero() && at.Before(next) {
					next = at
				}
			}
		}
		if !k.now.Before(end) && !next.Before(end) {
			return
		}
		if turns > 2000 {
			k.t.Fatalf("work is due again and again: %s", k.dump())
		}
		if next.After(k.now) {
			k.now = next
		}
	}
}

func (k *rig) checkDue(op *r.Operation) bool {
	return !op.Schedule.CheckAt.IsZero() && !op.Schedule.CheckAt.After(k.now)
}

func (k *rig) dump() (text string) {
	for _, op := range k.ops {
		record, _ := json.Marshal(op)
		text += fmt.Sprintf("\n%s\n%+v", record, op.Schedule)
	}
	return text
}

// declared builds a contract from the names of what it guarantees.
func declared(names ...string) r.Contract {
	c := r.DefaultContract()
	c.CheckAfter, c.CheckFor = []r.Duration{r.Duration(5 * time.Second), r.Duration(5 * time.Minute), r.Duration(6 * time.Hour)}, r.Duration(r.Day)
	c.WatchAfter = []r.Duration{r.Duration(time.Hour), r.Duration(r.Day)}
	for _, name := range names {
		switch name {
		case "keys":
			c.KeyRetention = r.Duration(time.Hour)
		case "stored_errors":
			c.CachesErrors = true
		case "lookup":
			c.Read, c.Find, c.Complete, c.ShowsMarker = true, true, true, true
			c.Undo = r.Undo{Possible: true, Observable: true, Repeatable: true}
		case "bounds":
			c.ProcessingBound, c.VisibilityLag = new(r.Duration(2*time.Minute)), new(r.Duration(30*time.Second))
		case "long_bounds":
			c.ProcessingBound, c.VisibilityLag = new(r.Duration(2*time.Hour)), new(r.Duration)
		case "incomplete":
			c.Complete = false
		case "webhook":
			c.Webhook = true
		default:
			panic(name)
		}
	}
	return c
}
