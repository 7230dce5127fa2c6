package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tiercel-cache/tiercel/app/check"
	"github.com/tiercel-cache/tiercel/app/config"
)

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init --mysql URL [TABLE...]",
		Short: "Print a config for a database's tables",
		Long: `Init reads a database's schema and prints a working config, with a policy for
each primary or unique key of the tables named, or of all. Blobs and likely
secrets are commented out, and the password is never printed. A policy whose
keys are already in use, in the upstream or the data directory, is commented out.

What the server still needs, such as a grant, goes to standard error.`,
		Example: `  tiercel init --mysql 'mysql://cache:${DB_PASSWORD}@db:3306/shop' > tiercel.yaml
  tiercel init --mysql 'mysql://cache:${DB_PASSWORD}@db:3306/shop' product user`,
		RunE: runInit,
	}
	addSettings(cmd, "mysql", "upstream", "dir")
	return cmd
}

func runInit(cmd *cobra.Command, tables []string) error {
	cfg, err := config.Load(cmd.Flags())
	if err != nil {
		return err
	}
	if cfg.MySQL.URL == "" {
		return errors.New("init needs a database: --mysql mysql://user:password@host:3306/database, or TIERCEL_MYSQL_URL")
	}
	written, hidden := config.WrittenMySQL(cmd.Flags())
	draft, report, err := check.Init(cmd.Context(), cfg, written, tables)
	notes := cmd.ErrOrStderr()
	fmt.Fprint(notes, report.Faults())
	if err != nil {
		return err
	}
	if _, err := io.WriteString(cmd.OutOrStdout(), draft.YAML); err != nil {
		return err
	}
	fmt.Fprintf(notes, "Wrote %s for %s.\n", check.Count(draft.Policies, "policy", "policies"), check.Count(draft.Tables, "table", "tables"))
	if hidden {
		fmt.Fprintf(notes, "The password is not in the file: set %s to it, or pass the same --mysql again.\n", config.PasswordVariable)
	}
	return nil
}

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Test the settings against the real servers",
		Long: `Check tests the settings against the database and the upstream that they name,
and prints each problem with its fix. It changes nothing, and can run beside a
Tiercel that is serving. The exit status is 1 if there is a problem.`,
		Example: "  tiercel check --config tiercel.yaml",
		Args:    cobra.NoArgs,
		RunE:    runCheck,
	}
	addSettings(cmd)
	return cmd
}

func runCheck(cmd *cobra.Command, _ []string) error {
	cfg, err := config.Load(cmd.Flags())
	if err != nil {
		return err
	}
	report, err := check.Check(cmd.Context(), cfg)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprint(cmd.OutOrStdout(), report); err != nil {
		return err
	}
	if n := report.Problems(); n > 0 {
		return errors.New("found " + check.Count(n, "problem", "problems"))
	}
	return nil
}
