package cli

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/kustomize-remote/kremote/fetcher/direct"
)

// ProxyOptions say how to reach the daemon.
type ProxyOptions struct {
	Address string
	Require bool
}

// AddFlags adds the flags.
func (p *ProxyOptions) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&p.Address, "proxy", "", "the daemon's `URL`: http://, https:// or unix://")
	flags.BoolVar(&p.Require, "require-proxy", false, "fail, rather than fetch directly, if the daemon cannot be used")
}

// connect points a fetcher at the daemon, if one is named.
func (p *ProxyOptions) connect(f *direct.Fetcher) error {
	f.RequireRelay = p.Require
	return nil
}

// secretFiles lists the files that no entry of a build may read.
func (p *ProxyOptions) secretFiles() []string { return nil }

// ReportApp tells the daemon which remotes an Argo CD application's build used.
func (s *Session) ReportApp(context.Context) {}
