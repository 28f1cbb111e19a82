package store

import (
	"context"
	"strings"

	"github.com/reckon/reckon/reconcile"
)

// FindParts implements service.SearchStore. It reads the rows of search_texts that are within reach, newest first.
func (s *Store) FindParts(ctx context.Context, terms []reconcile.Term, f reconcile.Filter) (m reconcile.Matches, err error) {
	m.Filling = s.catchUpSearch(ctx)
	err = s.readOnce(ctx, func(tx *txn) error {
		for _, open := range []string{`open = 1`, `open = 0`} {
			c := &conditions{}
			c.add(open)
			c.addTimes(f)
			if open == `open = 0` && f.Reach != reconcile.ReachAll {
				if m.Older, err = tx.keepToRecent(c); err != nil {
					return err
				}
			}
			c.hide(f.Hidden)
			for _, term := range terms {
				c.addTerm(term)
			}
			ids, err := collect(tx, scanText, `SELECT id FROM search_texts `+c.where()+` ORDER BY created_at DESC, id DESC LIMIT `+c.param(reconcile.MaxMatches+1), c.args...)
			if err != nil {
				return err
			}
			m.IDs, m.Capped = append(m.IDs, ids[:min(len(ids), reconcile.MaxMatches)]...), m.Capped || len(ids) > reconcile.MaxMatches
		}
		return nil
	})
	return m, err
}

// keepToRecent narrows conditions to the newest rows that meet them, and reports whether there are more.
func (tx *txn) keepToRecent(c *conditions) (older bool, _ error) {
	query := `SELECT created_at FROM search_texts ` + c.where() + ` ORDER BY created_at DESC LIMIT 1 OFFSET ` + c.param(reconcile.RecentOperations)
	oldest, older, err := findOne(tx, scanNumber, query, c.args...)
	if c.args = c.args[:len(c.args)-1]; older {
		c.add(`created_at >= ` + c.param(oldest))
	}
	return older, err
}

var likeEscapes = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// holding is the condition that a column holds a text.
func (c *conditions) holding(column, text string) string {
	return column + ` LIKE ` + c.param("%"+likeEscapes.Replace(text)+"%") + ` ESCAPE '\'`
}

func (c *conditions) addTerm(term reconcile.Term) {
	var clauses []string
	for _, form := range term.Forms {
		clauses = append(clauses, c.holding("words", form))
	}
	if term.Random != "" {
		clauses = append(clauses, c.holding("id", term.Random), c.holding("provider_keys", term.Random))
	}
	c.anyOf(clauses)
}

// addMatches adds that a search found the operation. It must come first, as it takes the parameter $1.
// Erasure keeps the digests of a key, subject, reference and run, so a match by those must not be erased.
func (s *Store) addMatches(c *conditions, m *reconcile.Matches) {
	ids := append([]string{}, m.IDs...)
	var keys, digests []string
	for _, text := range m.Whole {
		ids, keys, digests = append(ids, strings.ToLower(text)), append(keys, s.secret.OperationID(text)), append(digests, s.secret.Digest(text))
	}
	among, param := s.engine.among("id", ids)
	if c.param(param); len(m.Whole) == 0 {
		c.add(among)
		return
	}
	digest, ofSubjects := c.list(digests), ""
	for _, subject := range digests {
		ofSubjects += ` UNION SELECT id FROM operations WHERE ` + c.ofSubject(subject)
	}
	c.add(`id IN (SELECT id FROM operations WHERE ` + among + `
		UNION SELECT operation FROM provider_refs WHERE ref IN ` + digest + `
		UNION SELECT id FROM (SELECT id FROM operations WHERE id IN ` + c.list(keys) + ofSubjects + `
			UNION SELECT id FROM operations WHERE reference IN ` + digest + `
			UNION SELECT id FROM operations WHERE run IN ` + digest + `) AS named
			WHERE NOT EXISTS (SELECT 1 FROM events WHERE stream = named.id AND type = '` + string(reconcile.EventErased) + `'))`)
}
