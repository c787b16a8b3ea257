package direct

import (
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/kustomize-remote/kremote/fetcher/auth"
	"github.com/kustomize-remote/kremote/urlparse"
)

// Probe is what one plain GET gave. It is for diagnosis, and never enters a build or the cache.
type Probe struct {
	// Address is the peer, empty if no connection was made. Proxy is set if that peer is one.
	Address             string
	Proxy               urlparse.URL
	Connecting, Elapsed time.Duration
	// Response has its body closed, and Start is the beginning of that body.
	Response *http.Response
	Start    []byte
	Err      error
}

// Probe sends the GET that stock kustomize starts with: with no credential but the URL's own, and no retry.
// asGit connects with git's proxy and TLS settings.
func (s *Session) Probe(ctx context.Context, target urlparse.URL, asGit bool) Probe {
	config, err := s.Config()
	if err != nil {
		return Probe{Err: err}
	}
	client := s.plainClient(config, target)
	if asGit {
		client.Settings = config.HTTP(target).Settings
	}
	header := http.Header{}
	if target.Parts().UserInfo != "" {
		client = client.WithHeader("Authorization", auth.Basic(target.Login()))
	}
	probe := Probe{Proxy: urlparse.URL(client.Settings.Proxy.For(target))}
	var first atomic.Pointer[Probe]
	start := time.Now()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		first.CompareAndSwap(nil, &Probe{Address: info.Conn.RemoteAddr().String(), Connecting: time.Since(start)})
	}})
	probe.Err = s.contact(ctx, &meter{timeout: s.Timeout}, target, func(ctx context.Context) (err error) {
		if probe.Response, err = client.Get(ctx, target, header); err != nil { //nolint:bodyclose // It is closed below.
			return err
		}
		defer probe.Response.Body.Close()
		probe.Start, err = io.ReadAll(io.LimitReader(probe.Response.Body, 128<<10))
		return err
	})
	probe.Elapsed = time.Since(start)
	if connection := first.Load(); connection != nil {
		probe.Address, probe.Connecting = connection.Address, connection.Connecting
	}
	return probe
}
