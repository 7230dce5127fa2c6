package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tiercel-cache/tiercel/scripts"
)

func recipesCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "recipes",
		Short:             "Print the built-in Lua library of locks, limiters and more, for loading into Redis",
		Example:           "  tiercel recipes | redis-cli -x FUNCTION LOAD REPLACE",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprint(cmd.OutOrStdout(), scripts.Library)
			return err
		},
	}
}
