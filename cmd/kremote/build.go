package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"sigs.k8s.io/kustomize/api/krusty"
	kustomizebuild "sigs.k8s.io/kustomize/kustomize/v5/commands/build"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/kustomize-remote/kremote/cmd/internal/cli"
	"github.com/kustomize-remote/kremote/internal/build"
	"github.com/kustomize-remote/kremote/internal/rendercache"
)

func newBuildCommand() *cobra.Command {
	cmd := kustomizebuild.NewCmdBuild(filesys.MakeFsOnDisk(), &kustomizebuild.Help{
		Use:   "build [DIR|URL]",
		Short: "Build a kustomization, as kustomize build does",
		Long: "Build a kustomization. It takes every flag of kustomize build and prints the same bytes.\n" +
			"Each flag that is ours has a variable as well: --cache-dir is KUSTOMIZE_REMOTE_CACHE_DIR.",
		Example: "  kremote build overlays/prod\n  kremote build -v 'https://github.com/OWNER/REPO//PATH?ref=v1'",
	}, os.Stdout)
	kustomizebuild.AddFunctionAlphaEnablementFlags(cmd.Flags())
	cmd.Flags().AddFlagSet(takeOverBuild(cmd))
	return cmd
}

// takeOverBuild makes kustomize's build command run our build. It returns our
// flags, which the command reads from their variables even if it is not given them.
func takeOverBuild(cmd *cobra.Command) *pflag.FlagSet {
	b := &buildCommand{options: cli.NewOptions()}
	ours := pflag.NewFlagSet("kremote", pflag.ContinueOnError)
	b.options.AddClientFlags(ours)
	ours.BoolVar(&b.alwaysRender, "no-render-cache", false, "render even if no input has changed")
	cmd.PersistentPreRunE = func(*cobra.Command, []string) error { return cli.ReadVariables(ours) }
	cmd.RunE = b.run
	return ours
}

type buildCommand struct {
	options      *cli.Options
	alwaysRender bool
}

func (b *buildCommand) run(cmd *cobra.Command, args []string) error {
	if err := kustomizebuild.Validate(args); err != nil {
		return cli.Misusef("%w", err)
	}
	disk, output := filesys.MakeFsOnDisk(), cmd.Flag("output").Value.String()
	request := build.Request{
		Target:  append(args, filesys.SelfDir)[0],
		Options: kustomizebuild.HonorKustomizeFlags(krusty.MakeDefaultOptions(), cmd.Flags()),
		Split:   output != "" && disk.IsDir(output),
		Offline: b.options.Policy.Offline,
	}
	result, err := b.build(cmd.Context(), request)
	if err != nil {
		return err
	}
	_, _ = os.Stderr.Write(result.Warnings)
	switch {
	case request.Split:
		for _, file := range result.Files {
			if err := disk.WriteFile(filepath.Join(output, file.Name), file.Content); err != nil {
				return err
			}
		}
	case output != "":
		err = disk.WriteFile(output, result.Output)
	default:
		_, err = os.Stdout.Write(result.Output)
	}
	return err
}

func (b *buildCommand) build(ctx context.Context, request build.Request) (*rendercache.Result, error) {
	session, err := b.options.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	builder := &build.Builder{Walker: session.NewWalker(request.Target), LastKnown: session.LastKnown()}
	if !b.alwaysRender {
		builder.Cache = &rendercache.Cache{Store: session.Cache, CheckoutSettings: func() (string, error) {
			config, err := session.Config()
			if err != nil {
				return "", err
			}
			return config.CheckoutSettings(), nil
		}}
	}
	request.Walked = session.Progress.Stop
	result, err := builder.Build(ctx, request)
	session.ReportUsage()
	if err != nil {
		return nil, err
	}
	if result.Cached && b.options.Verbose {
		session.Notice("no input has changed; the output is from the render cache")
	}
	session.ReportApp(ctx)
	return result, nil
}
