package main

import (
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/kustomize-remote/kremote/cmd/internal/cli"
	"github.com/kustomize-remote/kremote/internal/localtree"
	"github.com/kustomize-remote/kremote/internal/walk"
)

func newVendorCommand() *cobra.Command {
	var flags treeFlags
	var discardChanges bool
	cmd := &cobra.Command{
		Use:   "vendor URL|DIR OUT",
		Short: "Write a kustomization and everything it leads to into a folder",
		Long: "Write the kustomization, its bases, its remotes and its charts into OUT, which then builds with no network.\n" +
			"OUT must be new, empty, or a folder that this command wrote.",
		Example: "  kremote vendor overlays/prod vendored/prod",
		Args:    cli.Arguments(cobra.ExactArgs(2)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[1] == "" {
				return cli.Misusef("OUT is empty")
			}
			return flags.walk(cmd, args[0], func(session *cli.Session, walker *walk.Walker) error {
				count, err := localtree.Vendor(cmd.Context(), walker, args[0], args[1], discardChanges, flags.treeOptions(cmd.Context(), session, walker, args[0]))
				if err == nil {
					session.Notice("wrote " + english.Plural(count, "file", "") + " to " + args[1])
				}
				return err
			})
		},
	}
	flags.add(cmd.Flags())
	cmd.Flags().BoolVar(&discardChanges, "discard-changes", false, "replace OUT even if files were added or edited there")
	return cmd
}
