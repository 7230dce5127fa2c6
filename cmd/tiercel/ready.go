package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tiercel-cache/tiercel/app/admin"
	"github.com/tiercel-cache/tiercel/app/config"
)

func readyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ready",
		Short: "Ask a running Tiercel whether it is ready",
		Long: `Ready asks the admin port's /readyz, and exits with 0 if Tiercel is ready. If not,
it prints the reason and exits with 1. It serves as a probe in an image that has
no shell. Give it the server's --config or --admin, or the same variables.`,
		Example: `  tiercel ready
  tiercel ready --config tiercel.yaml --wait 1m`,
		Args: cobra.NoArgs,
	}
	addSettings(cmd, "config", "admin")
	wait := cmd.Flags().Duration("wait", 0, "keep asking for up to `DURATION`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return runReady(cmd, *wait) }
	return cmd
}

func runReady(cmd *cobra.Command, wait time.Duration) error {
	const poll = 100 * time.Millisecond
	addr, err := config.LoadAdmin(cmd.Flags())
	if err != nil {
		return err
	}
	if addr == "" {
		return errors.New("ready needs the admin port, which is off")
	}
	for deadline := time.Now().Add(wait); ; time.Sleep(poll) {
		err := admin.AskReady(cmd.Context(), string(addr))
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "ready")
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("not ready: %w", err)
		}
	}
}
