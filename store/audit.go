package store

import (
	"context"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/reckon/reckon/reconcile"
	"github.com/reckon/reckon/reconcile/audit"
)

// auditLog implements audit.Tx.
type auditLog struct{ tx *txn }

// ViewLog implements audit.Store.
func (s *Store) ViewLog(ctx context.Context, work func(audit.Reader) error) error {
	return s.read(ctx, func(tx *txn) error { return work(auditLog{tx}) })
}

// UpdateLog implements audit.Store.
func (s *Store) UpdateLog(ctx context.Context, work func(audit.Tx) error) error {
	return s.writeUnder(ctx, "audit log", func(tx *txn) error { return work(auditLog{tx}) })
}

// Size counts what a checkpoint covers even if it was deleted, so that no position is given twice.
func (l auditLog) Size() (int64, error) {
	var numbered, sealed int64
	err := l.tx.queryRow(`SELECT COALESCE((SELECT MAX(position) FROM events), 0),
		COALESCE((SELECT MAX(size) FROM audit_checkpoints), 0)`).Scan(&numbered, &sealed)
	return max(numbered, sealed), err
}

func (l auditLog) Origin() (string, error) {
	origin, _, err := findOne(l.tx, scanText, `SELECT value FROM meta WHERE name = 'audit_origin'`)
	return origin, err
}

func (l auditLog) SetOrigin(origin string) error { return l.tx.setMeta("audit_origin", origin) }

func (l auditLog) Append(event reconcile.Event) error {
	if err := l.tx.appendEvent(event); err != nil {
		return err
	}
	return l.tx.saveEvents()
}

// hashColumn scans a stored hash. One of the wrong length matches nothing.
type hashColumn struct{ into *tlog.Hash }

// Scan implements sql.Scanner.
func (h hashColumn) Scan(value any) error {
	*h.into = tlog.Hash{}
	if raw, ok := value.([]byte); ok && len(raw) == tlog.HashSize {
		*h.into = tlog.Hash(raw)
	}
	return nil
}

func scanNode(r scanner) (node audit.Node, err error) {
	err = r.Scan(&node.Index, hashColumn{&node.Hash})
	return node, err
}

func (l auditLog) Leaves(from, limit int64) ([]audit.Node, error) {
	return collect(l.tx, scanNode, `SELECT position - 1, hash FROM events WHERE position > $1 ORDER BY position LIMIT $2`, from, limit)
}

func (l auditLog) Nodes(from, to int64) ([]audit.Node, error) {
	return collect(l.tx, scanNode, `SELECT node, hash FROM audit_tree WHERE node >= $1 AND node < $2 ORDER BY node`, from, to)
}

const selectCheckpoints = `SELECT origin, size, public_key, note FROM audit_checkpoints `

func scanCheckpoint(r scanner) (c audit.Signed, err error) {
	err = r.Scan(&c.Origin, &c.Size, &c.PublicKey, &c.Note)
	return c, err
}

func (l auditLog) Newest() (audit.Signed, error) {
	newest, _, err := findOne(l.tx, scanCheckpoint, selectCheckpoints+`ORDER BY size DESC LIMIT 1`)
	return newest, err
}

var insertNode = bulkInsert("audit_tree", "node", "hash").unlessThere()

func (l auditLog) Seal(nodes []audit.Node, c audit.Signed) error {
	rows := make([][]any, len(nodes))
	for i, node := range nodes {
		rows[i] = []any{node.Index, node.Hash[:]}
	}
	if err := l.tx.writeBulk(insertNode, rows); err != nil {
		return fmt.Errorf("store the tree's hashes: %w", err)
	}
	_, err := l.tx.exec(`INSERT INTO audit_checkpoints (origin, period, size, public_key, note) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (origin, period) DO UPDATE SET size = $3, note = $5`,
		c.Origin, period(l.tx.now), c.Size, c.PublicKey, c.Note)
	return err
}
