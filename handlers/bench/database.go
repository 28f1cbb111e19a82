package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/mattn/go-sqlite3"
)

// The kinds of database.
const (
	sqlite   = "sqlite"
	postgres = "postgres"
)

// database is a SQLite file or a PostgreSQL database. It need not exist yet.
type database struct {
	store, name string
	// location is what --db takes. server is the URL under which PostgreSQL makes and drops it.
	location, server string
}

func (b *bench) database(store, name string) (database, error) {
	d := database{store: store, name: "bench_" + name, server: b.postgres, location: filepath.Join(b.dir, name+".db")}
	if store == sqlite {
		return d, nil
	}
	address, err := url.Parse(b.postgres)
	if err != nil {
		return d, errors.New("-postgres is no URL")
	}
	address.Path = "/" + d.name
	d.location = address.String()
	return d, nil
}

// empty returns a database with nothing in it.
func (b *bench) empty(ctx context.Context, store, name string) (database, error) {
	d, err := b.database(store, name)
	if err == nil {
		err = d.drop(ctx)
	}
	if err == nil && store == postgres {
		err = d.administer(ctx, `CREATE DATABASE `+d.name)
	}
	return d, err
}

func (d database) drop(ctx context.Context) error {
	if d.store == postgres {
		return d.administer(ctx, `DROP DATABASE IF EXISTS `+d.name+` WITH (FORCE)`)
	}
	return errors.Join(os.RemoveAll(d.location), os.RemoveAll(d.location+"-wal"), os.RemoveAll(d.location+"-shm"))
}

// administer runs a statement on PostgreSQL from outside the database.
func (d database) administer(ctx context.Context, statement string) error {
	return database{store: postgres, location: d.server}.execute(ctx, statement)
}

func (d database) execute(ctx context.Context, statement string) error {
	db, err := d.open()
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, statement)
	return errors.Join(err, db.Close())
}

// open connects with Reckon's drivers and at its durability.
func (d database) open() (*sql.DB, error) {
	if d.store == postgres {
		return sql.Open("pgx", d.location)
	}
	return sql.Open("sqlite3", d.location+"?_journal_mode=WAL&_synchronous=FULL&_stmt_cache_size=8")
}

func (d database) query(ctx context.Context, query string, into ...any) error {
	db, err := d.open()
	if err != nil {
		return err
	}
	return errors.Join(db.QueryRowContext(ctx, query).Scan(into...), db.Close())
}

// operations counts what Reckon has stored, and the open reviews among them.
func (d database) operations(ctx context.Context) (all, open int, err error) {
	err = d.query(ctx, `SELECT (SELECT COUNT(*) FROM operations), (SELECT COUNT(*) FROM operations WHERE review_due IS NOT NULL)`, &all, &open)
	return all, open, err
}

// awaitTimers returns once a server has caught up on what fell due while none ran.
func (d database) awaitTimers(ctx context.Context) error {
	for {
		var due bool
		err := d.query(ctx, fmt.Sprintf(`SELECT EXISTS (SELECT 1 FROM operations WHERE wake_at < %d)`, time.Now().Add(-2*time.Second).UnixMicro()), &due)
		if err != nil || !due {
			return err
		}
		time.Sleep(time.Second)
	}
}

// warm brings the indexes into memory, where a server that has been busy for a while has them.
func (d database) warm(ctx context.Context) error {
	if d.store == postgres {
		return d.execute(ctx, `CREATE EXTENSION IF NOT EXISTS pg_prewarm;
			SELECT pg_prewarm(indexrelid) FROM pg_stat_user_indexes`)
	}
	file, err := os.Open(d.location)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, file)
	return errors.Join(err, file.Close())
}

// bytes is the size of Reckon's tables and indexes, without the write-ahead log.
func (d database) bytes(ctx context.Context) (size int64, err error) {
	query := `SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()`
	if d.store == postgres {
		query = `SELECT SUM(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables`
	}
	err = d.query(ctx, query, &size)
	return size, err
}
