// Tiercel is a sidecar caching proxy that looks like Redis to an application.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tiercel-cache/tiercel/app/admin/info"
	"github.com/tiercel-cache/tiercel/app/config"
)

func main() {
	if err := rootCommand().Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "tiercel:", err)
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	var wantsVersion bool
	root := &cobra.Command{
		Use:   "tiercel",
		Short: "A caching sidecar that speaks the Redis protocol and stays in step with MySQL",
		Long: `Tiercel is a caching sidecar that looks like Redis. It loads missing keys from
MySQL by policy, and drops them as the binlog reports changes.

Without a command it serves. Flags beat TIERCEL_* variables, which beat the
file. ${NAME} in a value reads the environment.`,
		Example: `  # Serve Redis clients on 127.0.0.1:6379, with a dashboard on 127.0.0.1:9379
  tiercel

  # Cache a database
  tiercel init --mysql 'mysql://cache:${DB_PASSWORD}@db:3306/shop' > tiercel.yaml
  tiercel check --config tiercel.yaml
  tiercel --config tiercel.yaml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if wantsVersion {
				return printVersion(cmd, args)
			}
			return serve(cmd, args)
		},
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	addSettings(root)
	// Cobra's own flag would need a template. With text/template the linker keeps every exported method, which costs memory.
	root.Flags().BoolVarP(&wantsVersion, "version", "v", false, "version for tiercel")
	root.AddCommand(initCommand(), checkCommand(), readyCommand(), recipesCommand(), &cobra.Command{
		Use:               "version",
		Short:             "Print the version",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              printVersion,
	})
	return root
}

func printVersion(cmd *cobra.Command, _ []string) error {
	_, err := fmt.Fprintln(cmd.OutOrStdout(), "tiercel", info.Version())
	return err
}

// flagChoices are the values that a shell offers for a flag.
var flagChoices = map[string][]string{
	"admin":       {"127.0.0.1:9379", "off"},
	"log-format":  {"text", "json"},
	"log-level":   {"debug", "info", "warn", "error"},
	"persistence": {"everysec", "always", "none"},
}

// addSettings gives a command the flags of the settings, or only those named, with their completions.
func addSettings(cmd *cobra.Command, only ...string) {
	config.RegisterFlags(cmd.Flags(), only...)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		complete := cobra.FixedCompletions(flagChoices[flag.Name], cobra.ShellCompDirectiveNoFileComp)
		switch flag.Name {
		case "config":
			complete = cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt)
		case "dir":
			complete = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
		}
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // the flag exists, and has none yet
	})
}
