package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kustomize-remote/kremote/cmd/internal/cli"
	"github.com/kustomize-remote/kremote/internal/install"
)

func newInstallCommand() *cobra.Command {
	var replace bool
	cmd := &cobra.Command{
		Use:   "install DIR",
		Short: "Put kremote, kustomize and fetchcheck in a folder",
		Long: "Copy this program into a folder under its three names: kremote, kustomize and fetchcheck.\n" +
			"It needs no shell, so it can be the command of an init container.",
		Example: "  kremote install ~/.local/bin",
		Args:    cli.Arguments(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			err := install.Self(args[0], []string{"kremote", "kustomize", "fetchcheck"}, replace)
			if errors.Is(err, install.ErrForeign) {
				return fmt.Errorf("%w; choose another folder, or give --replace", err)
			} else if err != nil {
				return fmt.Errorf("cannot install in %s: %w", args[0], err)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "installed kremote %s in %s as kremote, kustomize and fetchcheck\n", cli.Version(), args[0])
			return err
		},
	}
	cmd.Flags().BoolVar(&replace, "replace", false, "replace other programs of these names, such as stock kustomize")
	return cmd
}
