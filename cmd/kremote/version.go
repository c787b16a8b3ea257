package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/kustomize/api/provenance"

	"github.com/kustomize-remote/kremote/cmd/internal/cli"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the versions of kremote and of the kustomize inside it",
		Args:  cli.Arguments(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			built := provenance.GetProvenance()
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "kremote %s\nkustomize %s\n%s %s/%s\n",
				cli.Version(), built.Semver(), built.GoVersion, built.GoOs, built.GoArch)
			return err
		},
	}
}
