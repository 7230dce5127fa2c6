package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tiercel-cache/tiercel/app"
	"github.com/tiercel-cache/tiercel/app/admin/info"
	"github.com/tiercel-cache/tiercel/app/config"
)

func serve(cmd *cobra.Command, _ []string) error {
	cfg, err := config.Load(cmd.Flags())
	if err != nil {
		return err
	}
	log := cfg.Log.Logger(cmd.ErrOrStderr())
	hangups, stops := make(chan os.Signal, 1), make(chan os.Signal, 2)
	signal.Notify(hangups, syscall.SIGHUP)
	signal.Notify(stops, os.Interrupt, syscall.SIGTERM)

	if !cfg.Pprof {
		runtime.MemProfileRate = 0 // the samples take memory
	}

	starting, started := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	running, err := app.Start(starting, cfg, log)
	interrupted := starting.Err() != nil
	started()
	if err != nil && interrupted {
		log.Info("stopped while starting", "cause", context.Cause(starting).Error())
		return nil
	} else if err != nil {
		return err
	}
	running.WatchConfig(cmd.Flags(), cfg, log, hangups)
	announce(running, log)
	debug.FreeOSMemory()

	select {
	case <-running.StopRequests():
	case received := <-stops:
		if received == syscall.SIGTERM && cfg.Drain > 0 {
			drain(running, cfg.Drain, stops, log)
		}
	}
	signal.Stop(stops) // a further signal ends the process at once
	if err := running.Shutdown(); err != nil {
		return err
	}
	log.Info("stopped")
	return nil
}

func announce(running *app.App, log *slog.Logger) {
	listen := make([]string, len(running.Addrs))
	for i, addr := range running.Addrs {
		listen[i] = addr.String()
	}
	admin := "off"
	if running.AdminAddr != "" {
		admin = "http://" + running.AdminAddr
	}
	log.Info("serving", "listen", listen, "admin", admin, "version", info.Version())
}

// drain keeps serving while the application beside it stops. Another signal cuts it short.
func drain(running *app.App, period time.Duration, stops <-chan os.Signal, log *slog.Logger) {
	running.Drain()
	log.Info("draining", "for", period.String())
	select {
	case <-time.After(period):
	case <-stops:
	case <-running.StopRequests():
	}
}
