package main

import (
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
	cmd.Flags().Bool("stack-trace", false, "accepted as in kustomize build, where it has no effect either")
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
	output := cmd.Flag("output").Value.String()
	request := build.Request{
		Target:  append(args, filesys.SelfDir)[0],
		Options: kustomizebuild.HonorKustomizeFlags(krusty.MakeDefaultOptions(), cmd.Flags()),
		Split:   output != "" && filesys.MakeFsOnDisk().IsDir(output),
		Offline: b.options.Policy.Offline,
	}
	session, err := b.options.Open(cmd.Context())
	if err != nil {
		return err
	}
	defer session.Close()
	request.Walked = session.Progress.Stop
	result, err := b.newBuilder(session, request.Target).Build(cmd.Context(), request)
	session.Progress.Stop()
	if session.ReportUsage(); err != nil {
		return err
	}
	if result.Cached && b.options.Verbose {
		session.Notice("no input has changed; the output is from the render cache")
	}
	defer session.ReportApp(cmd.Context())
	return writeResult(result, output)
}

func (b *buildCommand) newBuilder(session *cli.Session, target string) *build.Builder {
	builder := &build.Builder{Walker: session.NewWalker(target), LastKnown: session.LastKnown()}
	if !b.alwaysRender {
		builder.Cache = &rendercache.Cache{Store: session.Cache, Config: session.Config, LastKnown: builder.LastKnown}
	}
	return builder
}

func writeResult(result *rendercache.Result, output string) error {
	_, _ = os.Stderr.Write(result.Warnings)
	switch disk := filesys.MakeFsOnDisk(); {
	case output == "":
		_, err := os.Stdout.Write(result.Output)
		return err
	case !disk.IsDir(output):
		return disk.WriteFile(output, result.Output)
	default:
		for _, file := range result.Files {
			if err := disk.WriteFile(filepath.Join(output, file.Name), file.Content); err != nil {
				return err
			}
		}
		return nil
	}
}
