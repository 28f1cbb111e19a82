package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"github.com/reckon/reckon/reconcile"
	"github.com/reckon/reckon/reconcile/audit"
	"github.com/reckon/reckon/reconcile/config"
	"github.com/reckon/reckon/store"
)

// keyFile is the signing key's name, beside the database.
const keyFile = "reckon-signing.key"

// SignedDatabase is the flags of every command that needs the audit log's key.
type SignedDatabase struct {
	Database
	SigningKey string `name:"signing-key" placeholder:"FILE" help:"The key that signs the audit log. It is made on first use (default: reckon-signing.key beside the database)."`
}

// keyPath puts the key of a database that is not a file in the working directory.
func (d SignedDatabase) keyPath() string {
	switch {
	case d.SigningKey != "":
		return d.SigningKey
	case store.IsPostgres(d.DB):
		return keyFile
	}
	return filepath.Join(filepath.Dir(d.DB), keyFile)
}

// onLog hands use the audit log of the store that is opened.
func (d SignedDatabase) onLog(use func(*audit.Log) error) func(*store.Store) error {
	return func(db *store.Store) error {
		key, err := audit.OpenKey(d.keyPath())
		if err != nil {
			return err
		}
		return use(audit.New(db, key))
	}
}

type auditCommand struct {
	Verify     auditVerify     `cmd:"" help:"Check the database, or a bundle, and name any damage."`
	Checkpoint auditCheckpoint `cmd:"" help:"Seal the log, and print a signed checkpoint to keep elsewhere."`
	Key        auditKey        `cmd:"" help:"Print the public key."`
	Export     auditExport     `cmd:"" help:"Print one case as a bundle that verifies offline."`
	Rekey      auditRekey      `cmd:"" help:"Start a new log under another signing key."`
}

type auditCheckpoint struct{ SignedDatabase }

func (auditCheckpoint) Help() string {
	return "Only a checkpoint that is kept elsewhere shows that the newest events were deleted, or the whole log rewritten.\n\n" +
		"Example:\n\n\treckon audit checkpoint > checkpoint.txt"
}

func (c auditCheckpoint) Run(ctx context.Context, terminal Terminal) error {
	return c.withExisting(ctx, c.onLog(func(log *audit.Log) error {
		signed, err := log.Seal(ctx)
		if err == nil {
			terminal.Printf("%s", signed.Note)
		}
		return err
	}))
}

type auditKey struct{ SignedDatabase }

func (auditKey) Help() string {
	return "Give it to whoever verifies bundles and checkpoints.\n\nExample:\n\n\treckon audit key > reckon.pub"
}

func (c auditKey) Run(ctx context.Context, terminal Terminal) error {
	return c.with(ctx, c.onLog(func(log *audit.Log) error {
		err := log.CheckKey(ctx)
		if err == nil {
			terminal.Printf("%s\n", log.PublicKey())
		}
		return err
	}))
}

type auditExport struct {
	SignedDatabase
	ID string `arg:"" help:"The operation's id."`
}

func (auditExport) Help() string {
	return "The bundle holds the case's personal data, unless that was erased.\n\n" +
		"Example:\n\n\treckon audit export op_3h6u5qje6qqzhgbpdrlnjvfqbq > case.json"
}

func (c auditExport) Run(ctx context.Context, terminal Terminal) error {
	return c.withExisting(ctx, c.onLog(func(log *audit.Log) error {
		bundle, err := log.Export(ctx, strings.ToLower(strings.TrimSpace(c.ID)))
		if reconcile.IsKind(err, reconcile.NotFound) {
			return fmt.Errorf("there is no operation %q; give the id from its case page, which begins op_", c.ID)
		}
		if err != nil {
			return err
		}
		data, err := bundle.JSON()
		if err == nil {
			_, err = terminal.Out.Write(data)
		}
		return err
	}))
}

type auditRekey struct{ SignedDatabase }

func (auditRekey) Help() string {
	return "Use it when the key is lost or must be replaced, then give every server the new key. " +
		"The new log takes over all events and names the old key, so earlier checkpoints and bundles still verify.\n\n" +
		"Example:\n\n\treckon audit rekey --signing-key new.key"
}

func (c auditRekey) Run(ctx context.Context, terminal Terminal) error {
	return c.withExisting(ctx, c.onLog(func(log *audit.Log) error {
		if err := log.CheckKey(ctx); !reconcile.IsKind(err, reconcile.Conflict) {
			return cmp.Or(err, fmt.Errorf("%s can already sign the log; name another file with --signing-key", c.keyPath()))
		}
		if err := log.Rekey(ctx, reconcile.System); err != nil {
			return err
		}
		terminal.Printf("%s\n", log.PublicKey())
		terminal.Notef("Only %s can sign the log now. Put it in the old key's place, or give it to every server and command as --signing-key.\n", c.keyPath())
		return nil
	}))
}

type auditVerify struct {
	SignedDatabase
	Checkpoint []string `xor:"bundle" sep:"none" placeholder:"FILE" help:"A checkpoint that was kept elsewhere. May be repeated."`
	Bundle     string   `xor:"bundle" placeholder:"FILE" help:"Check this bundle instead of a database. Needs --key."`
	Key        string   `placeholder:"FILE" help:"The public key, as \"audit key\" prints it (default: that of the signing key)."`
}

func (auditVerify) Help() string {
	return "It changes nothing, and can run beside the server.\n\nExamples:\n\n" +
		"\treckon audit verify --checkpoint checkpoint.txt\n\treckon audit verify --bundle case.json --key reckon.pub"
}

func (c auditVerify) Run(ctx context.Context, terminal Terminal) error {
	publicKey, err := c.publicKey()
	if err != nil {
		return err
	}
	if c.Bundle != "" {
		return c.verifyBundle(terminal, publicKey)
	}
	var kept []audit.Saved
	for _, name := range c.Checkpoint {
		note, err := readText(name)
		if err != nil {
			return err
		}
		kept = append(kept, audit.Saved{Name: name, Note: note})
	}
	// Verifying keeps little and throws away much, so the collector would otherwise run many times a second.
	defer debug.SetGCPercent(debug.SetGCPercent(300))
	return c.withExisting(ctx, func(db *store.Store) error {
		report, err := audit.Verify(ctx, db, publicKey, kept...)
		if err != nil {
			return err
		}
		if publicKey == "" && report.PublicKey != "" {
			terminal.Notef("There is no %s and no --key, so the key is the one that the database itself names.\n", c.keyPath())
		}
		printReport(terminal, report)
		return report.Damages.Err()
	})
}

// publicKey is "" if no key was named and none lies beside the database.
func (c auditVerify) publicKey() (string, error) {
	if c.Key != "" {
		text, err := readText(c.Key)
		if err != nil {
			return "", err
		}
		if text, err = audit.ParsePublicKey(text); err != nil {
			return "", fmt.Errorf("%s: %w", c.Key, err)
		}
		return text, nil
	}
	if c.Bundle != "" {
		return "", errors.New(`--bundle needs --key: a file with what "reckon audit key" prints`)
	}
	key, err := audit.ReadKey(c.keyPath())
	if errors.Is(err, fs.ErrNotExist) && c.SigningKey == "" {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return key.Public, nil
}

func (c auditVerify) verifyBundle(terminal Terminal, publicKey string) error {
	text, err := readText(c.Bundle)
	if err != nil {
		return err
	}
	bundle, err := audit.VerifyBundle([]byte(text), publicKey)
	if err != nil {
		return fmt.Errorf("%s does not verify: %w", c.Bundle, err)
	}
	terminal.Printf("The bundle verifies: %s was %s, after %s.\nSigned: %s.\n",
		bundle.Operation.ID, bundle.Operation.State, counted(int64(len(bundle.Timeline)), "event"), describeCheckpoint(bundle.Checkpoint))
	return nil
}

func printReport(terminal Terminal, report *audit.Report) {
	if damages := report.Damages; damages.Count > 0 {
		for _, damage := range damages.First {
			terminal.Printf("%s\n", damage)
		}
		if more := damages.Count - len(damages.First); more > 0 {
			terminal.Printf("and %d more\n", more)
		}
		return
	}
	terminal.Printf("The audit trail verifies: %s and %s.\n", counted(report.Events, "event"), counted(report.Operations, "operation"))
	for _, id := range report.ClosedAsDamaged {
		terminal.Printf("Was found damaged, and closed by an admin: %s.\n", id)
	}
	if report.Sealed.Origin != "" {
		terminal.Printf("Signed: %s.\n", describeCheckpoint(report.Sealed))
	}
	if waiting := report.Events - report.Sealed.Size; waiting > 0 {
		terminal.Printf("Not signed yet: %s.\n", counted(waiting, "event"))
	}
	for _, kept := range report.Saved {
		terminal.Printf("Agrees with the kept checkpoint: %s.\n", describeCheckpoint(kept))
	}
	if len(report.Saved) == 0 {
		terminal.Printf("Without --checkpoint, a cut tail or a full rewrite would not show.\n")
	}
}

func describeCheckpoint(c audit.Checkpoint) string {
	return fmt.Sprintf("%s of %s, at %s", counted(c.Size, "event"), c.Origin, c.At.Format(time.RFC3339))
}

func counted(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// readText reads a file however a shell or an editor saved it.
func readText(path string) (string, error) {
	data, err := os.ReadFile(path) //nolint:gosec // the user names the file
	if err != nil {
		return "", err
	}
	return config.PlainText(data)
}
