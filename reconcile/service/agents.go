package service

import (
	"cmp"
	"context"
	"time"

	"github.com/reckon/reckon/reconcile"
)

// Begin records an operation and asks for an attempt. While the answer is Wait
// it keeps asking, for as long as patience lasts.
func (s *Service) Begin(ctx context.Context, agent reconcile.Actor, r reconcile.Request, patience time.Duration) (reconcile.Answer, error) {
	if err := cmp.Or(agent.MustBeAgent(), r.Clean()); err != nil {
		return reconcile.Answer{}, err
	}
	locks := s.locksFor(&r, agent)
	return s.await(ctx, locks.ID, patience, func() (reconcile.Answer, error) {
		answer, err := s.ask(ctx, agent, locks, &r)
		if err == nil && answer.Reason == reconcile.ReasonSearchFirst && s.searchNow(ctx, answer.Operation) {
			return s.ask(ctx, agent, locks, &r)
		}
		return answer, err
	})
}

func (s *Service) ask(ctx context.Context, agent reconcile.Actor, locks Locks, r *reconcile.Request) (answer reconcile.Answer, err error) {
	// A changed request is refused, and yet what it left on the timeline is stored.
	var refused error
	err = s.update(ctx, locks, agent, func(tx *transaction) error {
		d, change, err := tx.findOrRecord(locks.ID, r, false)
		if refused = nil; err != nil {
			return err
		}
		if change != nil {
			refused = reconcile.RefuseChange(d, r, change)
			_, err = tx.conclude(d, 0)
			return err
		}
		if err := tx.collect(d); err != nil { // what the provider already shows must not be sent again
			return err
		}
		grant, err := tx.ask(d, r.RequestID, r.Timeout)
		if err != nil {
			return err
		}
		tx.fileAttempt(d, grant)
		answer, err = tx.conclude(d, r.Timeout)
		answer = answer.ToAsker(grant)
		return err
	})
	if err = cmp.Or(err, refused); err != nil {
		return reconcile.Answer{}, err
	}
	return answer, nil
}

// searchNow makes the search that holds a retry while the agent is here, and reports
// whether it did. One that is slow, or not due, is left to the job.
func (s *Service) searchNow(ctx context.Context, op *reconcile.Operation) bool {
	const patience = 2 * time.Second
	if due := op.Schedule.CheckAt; due.IsZero() || due.After(s.Now()) {
		return false
	}
	// With a deadline instead, the rate limiter would give up at once, and that would count as the provider's problem.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(patience, cancel).Stop()
	_, _, err := s.check(ctx, s.Connector(op.Provider), op, nil)
	return err == nil
}

// Report records a send after the fact.
func (s *Service) Report(ctx context.Context, agent reconcile.Actor, r reconcile.Request, sent reconcile.Sending) (answer reconcile.Answer, err error) {
	if err := cmp.Or(agent.MustBeAgent(), r.Clean(), sent.Clean(s.Now())); err != nil {
		return reconcile.Answer{}, err
	}
	locks := s.locksFor(&r, agent)
	err = s.update(ctx, locks, agent, func(tx *transaction) error {
		d, change, err := tx.findOrRecord(locks.ID, &r, true)
		if err != nil {
			return err
		}
		sent := sent
		if err := tx.readResult(d, &sent.Ending); err != nil {
			return err
		}
		isNew, err := reconcile.ReportSend(d, &r, change, sent)
		if err != nil {
			return err
		}
		answer, err = tx.conclude(d, 0)
		answer.Recorded, answer.Warning = isNew, sent.Warning(d.Contract)
		return err
	})
	return answer, err
}

// End takes an agent's word on how its attempt ended.
func (s *Service) End(ctx context.Context, agent reconcile.Actor, id string, attempt int, ending reconcile.Ending) (reconcile.Answer, error) {
	if err := agent.MustBeAgent(); err != nil {
		return reconcile.Answer{}, err
	}
	return s.end(ctx, agent, id, attempt, ending)
}

func (s *Service) end(ctx context.Context, sender reconcile.Actor, id string, attempt int, ending reconcile.Ending) (reconcile.Answer, error) {
	if err := ending.Clean(); err != nil {
		return reconcile.Answer{}, err
	}
	var warning string
	answer, err := s.apply(ctx, Locks{ID: id, Ref: s.store.Secret().Digest(ending.ProviderRef)}, sender, func(tx *transaction, d *reconcile.Draft) error {
		ending := ending
		if err := tx.readResult(d, &ending); err != nil {
			return err
		}
		warning = ending.Warning(d.Contract)
		return reconcile.End(d, attempt, ending)
	})
	answer.Warning = warning
	return answer, err
}

func (s *Service) locksFor(r *reconcile.Request, agent reconcile.Actor) Locks {
	secret := s.store.Secret()
	return Locks{ID: secret.OperationID(r.Key), RivalGroup: reconcile.RivalGroup(r.Action, secret.Digest(r.Subject)), Parent: r.Compensates, Budgets: s.budgetKeys(r, agent)}
}

// findOrRecord returns the operation that a request names, and how the two differ
// if they do. sent means that the request is reported after the fact.
func (tx *transaction) findOrRecord(id string, r *reconcile.Request, sent bool) (*reconcile.Draft, *reconcile.Difference, error) {
	d, err := tx.load(id)
	if err := cmp.Or(tx.sight.MustReach(r.Provider), err); err != nil {
		return nil, nil, err
	}
	if d == nil {
		d, err = tx.recordRequest(r, sent)
		return d, nil, err
	}
	if err := tx.sight.MustHoldKey(d.Op, r.Provider); err != nil {
		return nil, nil, err
	}
	if d.Op.Damage != nil {
		return d, nil, nil
	}
	change, err := reconcile.Compare(d, r)
	if change == nil || !reconcile.Replaceable(d, r, change) {
		return d, change, err
	}
	replacement, world, err := tx.prepare(r, nil)
	if err == nil {
		reconcile.Replace(d, replacement, r.Authorization, change, world)
	}
	return d, nil, err
}

func (tx *transaction) recordRequest(r *reconcile.Request, sent bool) (*reconcile.Draft, error) {
	if r.Compensates == "" {
		return tx.record(r, nil)
	}
	parent, err := tx.find(r.Compensates)
	if err != nil {
		return nil, err
	}
	if parent == nil {
		return nil, reconcile.FieldError("compensates", "There is no operation %q to compensate.", r.Compensates)
	}
	if parent.Op.Damage != nil {
		return nil, reconcile.ErrDamaged(parent.Op.ID)
	}
	if err := tx.sight.MustShareTeams(parent.Op, r.Provider); err != nil {
		return nil, err
	}
	target, err := reconcile.RequestUndo(parent, r, sent)
	if err != nil {
		return nil, err
	}
	return tx.record(r, target)
}

// readResult has the contract read a reported result, and loads who owns the object that it names.
func (tx *transaction) readResult(d *reconcile.Draft, ending *reconcile.Ending) error {
	if d.Op.Damage != nil {
		return reconcile.ErrDamaged(d.Op.ID)
	}
	// The connector has already read the replies to its own requests.
	if objects := tx.objects(d.Op); objects != nil && ending.Result != nil && tx.actor.ID != reconcile.System.ID {
		ending.Read(objects.ReadResult(d.Op, ending.Result), d.Contract)
	}
	return tx.loadOwner(d, ending.ProviderRef)
}
