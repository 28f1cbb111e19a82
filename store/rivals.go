package store

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/reckon/reckon/reconcile"
)

// unranked is the rival_rank of a row that was written while it was alone in its rival group, as most
// are. Its place in operations_rivals then stays the same from one state to the next. A group has at most one.
const unranked reconcile.Rank = -1

// rivalColumns hold what an operation's rivals need to know of it.
const rivalColumns = `id, state, COALESCE(reference, '') AS reference, effect_at, rival`

// rivalText is the value of the column rival: what the other rivalColumns lack, or NULL.
func rivalText(rival reconcile.Rival) (any, error) {
	rival.ID, rival.State, rival.Reference, rival.EffectAt = "", "", "", time.Time{}
	if reflect.ValueOf(&rival).Elem().IsZero() {
		return nil, nil
	}
	text, err := json.Marshal(&rival)
	return string(text), err
}

func scanRival(r scanner) (rival reconcile.Rival, err error) {
	var text []byte
	if err := r.Scan(&rival.ID, &rival.State, &rival.Reference, moment{&rival.EffectAt}, &text); err != nil || text == nil {
		return rival, err
	}
	return rival, json.Unmarshal(text, &rival)
}

func (s snapshot) Rivals(q reconcile.RivalQuery) ([]reconcile.Rival, error) {
	if err := s.tx.holds(locks{groups: []string{q.Group}}); err != nil {
		return nil, err
	}
	if alone, err := s.tx.alone(q.Group, q.Except); alone || err != nil {
		return nil, err
	}
	limit := ` LIMIT ` + strconv.Itoa(q.Limit) // with a parameter here, SQLite would plan the query each time
	var c conditions
	c.add(`rival_group = ` + c.param(q.Group) + ` AND id <> ` + c.param(q.Except))
	query := `SELECT ` + rivalColumns + ` FROM operations ` + c.where() + limit
	if !q.Any {
		if q.Reference != "" {
			c.add(`reference = ` + c.param(q.Reference))
		} else {
			c.add(`(reference IS NULL) = ` + c.param(!q.Referenced)) // as operations_rivals has it
		}
		ofRank := `SELECT ` + rivalColumns + ` FROM operations ` + c.where() + ` AND rival_rank = `
		query = `SELECT * FROM (` + ofRank + c.param(int(q.Rank)) + ` ORDER BY rival_at DESC` + limit + `) AS ranked UNION ALL ` + ofRank + c.param(int(unranked))
	}
	rivals, err := collect(s.tx, scanRival, query, c.args...)
	rivals = slices.DeleteFunc(rivals, func(r reconcile.Rival) bool {
		rank, _ := r.Rank()
		return !q.Any && rank != q.Rank
	})
	slices.SortStableFunc(rivals, func(a, b reconcile.Rival) int {
		rankA, atA := a.Rank()
		rankB, atB := b.Rank()
		return cmp.Or(cmp.Compare(rankB, rankA), atB.Compare(atA))
	})
	return rivals[:min(len(rivals), q.Limit)], err
}

// alone reports whether a rival group holds no operation but this one.
func (tx *txn) alone(group, id string) (bool, error) {
	ids, ok := tx.known.members[group]
	if !ok && group != "" {
		var err error
		if ids, err = collect(tx, scanText, `SELECT id FROM operations WHERE rival_group = $1 LIMIT 2`, group); err != nil {
			return false, err
		}
		tx.known.setMembers(group, ids)
	}
	return len(ids) == 0 || len(ids) == 1 && ids[0] == id, nil
}

// ofSubject is the condition that an operation's subject has a digest. It covers the subject's rival group for every action.
func (c *conditions) ofSubject(digest string) string {
	return `rival_group > ` + c.param(digest) + ` AND rival_group < ` + c.param(digest+"!") // the character after the space
}
