// Tiercel is a sidecar caching proxy that looks like Redis to an application.
package main

import (
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tiercel-cache/tiercel/internal/app"
	"github.com/tiercel-cache/tiercel/internal/config"
	"github.com/tiercel-cache/tiercel/internal/control"
)

func main() {
	root := &cobra.Command{
		Use:           "tiercel",
		Short:         "A caching sidecar that speaks the Redis protocol and stays in step with MySQL",
		Args:          cobra.NoArgs,
		RunE:          serve,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	config.RegisterFlags(root.Flags())
	root.AddCommand(&cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "tiercel", control.Version())
			return err
		},
	})
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "tiercel:", err)
		os.Exit(1)
	}
}

func serve(cmd *cobra.Command, _ []string) error {
	cfg, err := config.Load(cmd.Flags())
	if err != nil {
		return err
	}
	ctx, stopListening := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stopListening()
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	running, err := app.Start(ctx, cfg, log)
	if err != nil {
		return err
	}
	running.WatchConfig(cmd.Flags(), cfg, log, hangups)
	log.Info("serving", "listen", running.Addrs, "admin", running.AdminAddr, "version", control.Version())
	<-ctx.Done()
	stopListening() // a second signal ends the process at once
	running.Close()
	return nil
}
