package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/kustomize-remote/kremote/cmd/internal/cli"
	"github.com/kustomize-remote/kremote/internal/build"
	"github.com/kustomize-remote/kremote/internal/finding"
	"github.com/kustomize-remote/kremote/internal/localtree"
	"github.com/kustomize-remote/kremote/internal/walk"
)

func newPathCommand() *cobra.Command {
	var flags treeFlags
	cmd := &cobra.Command{
		Use:   "path URL|DIR",
		Short: "Print a folder that any kustomize or kubectl builds with no network",
		Long: "Print a folder in the cache that holds the kustomization and everything it leads to, or for a file's URL, that file.\n" +
			"The same content has the same path, and it stays for 24 hours from the last time it was printed.",
		Example: "  kubectl apply -k \"$(kremote path overlays/prod)\"",
		Args:    cli.Arguments(cobra.ExactArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			var path string
			err := flags.walk(cmd, args[0], func(session *cli.Session, walker *walk.Walker) (err error) {
				path, err = localtree.Lease(cmd.Context(), walker, session.Cache, args[0], flags.treeOptions(cmd.Context(), session, walker, args[0]))
				return err
			})
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), path)
			}
			return err
		},
	}
	flags.add(cmd.Flags())
	return cmd
}

// walkFlags are the flags of a command that follows a kustomization and does not render it.
type walkFlags struct {
	*cli.Options
	restrictions types.LoadRestrictions
}

func (f *walkFlags) add(flags *pflag.FlagSet) {
	f.Options = cli.NewOptions()
	f.AddClientFlags(flags)
	cli.AddRestrictorFlag(flags, &f.restrictions)
}

// walk calls work in a session, which is over when it returns.
func (f *walkFlags) walk(cmd *cobra.Command, target string, work func(*cli.Session, *walk.Walker) error) error {
	session, err := f.Open(cmd.Context())
	if err != nil {
		return err
	}
	defer session.Close()
	defer session.ReportUsage()
	walker := session.NewWalker(target)
	walker.LoadAnywhere = f.restrictions == types.LoadRestrictionsNone
	return work(session, walker)
}

// treeFlags are the flags that path and vendor share.
type treeFlags struct {
	walkFlags
	tree localtree.Options
}

func (f *treeFlags) add(flags *pflag.FlagSet) {
	f.walkFlags.add(flags)
	flags.StringVar(&f.tree.Helm, "helm-command", "helm", "the `program` that pulls charts; if empty, whoever builds the tree pulls them")
	flags.BoolVar(&f.tree.OldKubectl, "old-kubectl", false, "list folders under bases, as kubectl before 1.21 needs")
}

func (f *treeFlags) treeOptions(ctx context.Context, session *cli.Session, walker *walk.Walker, target string) localtree.Options {
	f.tree.Offline = f.Policy.Offline
	f.tree.Render = func(cause finding.Finding) ([]byte, error) {
		session.Progress.Stop()
		session.Notice(cause.Message + ", so the folder holds the rendered resources")
		options := krusty.MakeDefaultOptions()
		options.Reorder, options.LoadRestrictions = krusty.ReorderOptionUnspecified, f.restrictions
		options.PluginConfig.HelmConfig = types.HelmConfig{Enabled: f.tree.Helm != "", Command: f.tree.Helm}
		result, err := (&build.Builder{Walker: walker}).Build(ctx, build.Request{Target: target, Options: options, Offline: f.tree.Offline})
		if err != nil {
			return nil, err
		}
		return result.Output, nil
	}
	return f.tree
}
