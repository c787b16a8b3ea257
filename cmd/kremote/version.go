package main

import (
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"
	"sigs.k8s.io/kustomize/api/provenance"

	"github.com/kustomize-remote/kremote/cmd/internal/cli"
)

func init() { commands = append(commands, newVersionCommand) }

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the versions of kremote and of the kustomize inside it",
		Args:  cli.Arguments(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			built := provenance.GetProvenance()
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "kremote %s\nkustomize %s\n%s %s/%s\n",
				ownVersion(), built.Semver(), built.GoVersion, built.GoOs, built.GoArch)
			return err
		},
	}
}

// ownVersion is what the go command recorded. In a git checkout that is the tag, or else names the commit.
func ownVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(devel)"
}
