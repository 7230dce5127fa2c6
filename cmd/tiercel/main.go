// Tiercel is a sidecar caching proxy that looks like Redis to an application.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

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
