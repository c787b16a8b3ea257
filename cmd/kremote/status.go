package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/kustomize-remote/kremote/cmd/internal/cli"
	"github.com/kustomize-remote/kremote/fetcher"
	"github.com/kustomize-remote/kremote/internal/argocd"
	"github.com/kustomize-remote/kremote/internal/daemon/api"
	"github.com/kustomize-remote/kremote/internal/finding"
)

func newStatusCommand() *cobra.Command {
	var proxy cli.ProxyOptions
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what the daemon has done and holds; exit with 0 only if it is ready",
		Long:  "Show the status of the daemon that KUSTOMIZE_REMOTE_PROXY names, or of the one at " + api.DefaultAddress + ".\nPrivate names need its token.",
		Args:  cli.Arguments(cobra.NoArgs),
	}
	proxy.AddAddressFlags(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		proxy.Address = cmp.Or(proxy.Address, "http://"+api.DefaultAddress)
		client, err := proxy.Client(fetcher.DefaultLimits())
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), 30*time.Second)
		defer cancel()
		status, err := client.Status(ctx)
		if err != nil {
			return err
		}
		if asJSON {
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			err = encoder.Encode(status)
		} else {
			statusPrinter{cmd.OutOrStdout()}.print(proxy.Address, status)
		}
		if err == nil && !status.Ready {
			return cli.ErrReported
		}
		return err
	}
	return cmd
}

type statusPrinter struct{ out io.Writer }

func (p statusPrinter) line(format string, args ...any) {
	_, _ = fmt.Fprintln(p.out, strings.TrimRight(finding.Plain(fmt.Sprintf(format, args...)), " "))
}

func (p statusPrinter) heading(text string) {
	p.line("")
	p.line("%s:", text)
}

func (p statusPrinter) detail(indent, cause, fix string) {
	if cause != "" {
		p.line("%s%s", indent, cause)
	}
	if fix != "" {
		p.line("%sfix: %s", indent, fix)
	}
}

const hiddenName = "(shown only with the token)"

func (p statusPrinter) print(address string, s api.Status) {
	size := func(bytes int64) string { return humanize.Bytes(uint64(bytes)) }
	state := "ready"
	if !s.Ready {
		state = "stopping"
	}
	p.line("daemon:   %s at %s, %s, started %s", state, address, s.Version, humanize.Time(s.Started))
	p.line("hit rate: %.0f%% (%d hits, %d revalidated, %d fetched, %d failed)", s.HitPercent(), s.Hits, s.Revalidated, s.Fetched, s.Failed)
	p.line("saved:    %s and %s (%s served, %s from origins)", size(s.SavedBytes), api.Duration(s.SavedSeconds), size(s.ServedBytes), size(s.OriginBytes))
	p.line("cache:    %s, entries: %d", size(s.CacheBytes), s.CacheEntries)
	if len(s.Remotes)+s.Hidden > 0 {
		p.heading("Cached remotes")
	}
	for _, remote := range s.Remotes {
		if remote.Private {
			remote.Name += " (private)"
		}
		p.line("  %8s  %s  %s", size(remote.Bytes), remote.Name, strings.Join(remote.Refs, " "))
	}
	if s.Hidden > 0 {
		p.line("  %d more %s", s.Hidden, hiddenName)
	}
	if len(s.Failures) > 0 {
		p.heading("Recent failures")
	}
	for _, failure := range s.Failures {
		p.line("  [%s] %s, %dx, last %s", failure.Code, cmp.Or(failure.Remote, hiddenName), failure.Count, humanize.Time(failure.Last))
		p.detail("    ", failure.Cause, failure.Fix)
	}
	if s.ArgoCD != nil {
		p.apps(*s.ArgoCD)
	}
}

func (p statusPrinter) apps(s argocd.Status) {
	p.heading(fmt.Sprintf("Argo CD applications (%d, refreshes: %d)", len(s.Apps), s.Refreshes))
	p.detail("  ", s.Problem, "")
	for _, app := range s.Apps {
		p.line("  %-9s  %s", app.State, app.Name)
		p.detail("    ", app.Problem, "")
		for _, remote := range app.Remotes {
			p.line("    %-9s  %s", remote.State, cmp.Or(remote.String(), hiddenName))
			p.detail("      ", remote.Problem, remote.Fix)
		}
	}
}
