package argocd

import (
	"context"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kustomize-remote/kremote/fetcher"
	"github.com/kustomize-remote/kremote/urlparse"
)

const parallelChecks = 16

// PinFunc asks the origin what a remote is now, anew on every call, with no credential but the operator's.
type PinFunc func(ctx context.Context, remote urlparse.Remote) (fetcher.Pin, error)

func (pin PinFunc) checkAll(ctx context.Context, remotes []Remote, now func() time.Time) sightings {
	found := make([]sighting, len(remotes))
	var group errgroup.Group
	group.SetLimit(parallelChecks)
	for i, remote := range remotes {
		group.Go(func() error {
			found[i] = pin.check(ctx, remote, now())
			return nil
		})
	}
	_ = group.Wait()
	seen := make(sightings, len(remotes))
	for i, remote := range remotes {
		seen[remote] = found[i]
	}
	return seen
}

func (pin PinFunc) check(ctx context.Context, remote Remote, now time.Time) sighting {
	parts := remote.URL.Parts()
	if strings.Contains(parts.Query, "=REDACTED") {
		return sighting{err: fetcher.Faultf(fetcher.AuthFailed, "Name the file through its repository: REPO//PATH?ref=REF.",
			"its URL holds a token, which the daemon is not told")}
	}
	// The daemon has no ssh key. A forge serves the same repository over HTTPS, where it may have a credential.
	if host := strings.TrimSuffix(parts.Host, ":22"); parts.Scheme == urlparse.SSH && !strings.Contains(host, ":") {
		parts = urlparse.Parts{Scheme: urlparse.HTTPS, Host: host, Path: "/" + strings.TrimPrefix(parts.Path, "/")}
	}
	parts.UserInfo = ""
	found, err := pin(ctx, urlparse.Remote{Kind: remote.Kind, Repo: parts.URL(), Ref: remote.Ref})
	return sighting{started: now, id: found.ID, private: found.Private, err: err}
}

// obstacle says why a check tells nothing about this use.
func (u *use) obstacle(s sighting) *fetcher.Fault {
	// Without a credential, a private file's URL may give a sign-in page.
	signInPage := s.err == nil && u.Kind == urlparse.File && u.Private && !s.private
	switch {
	case signInPage, u.Private && fetcher.Is(s.err, fetcher.AuthFailed, fetcher.NotFound, fetcher.HTMLResponse) && !s.started.IsZero():
		return fetcher.Faultf(fetcher.AuthFailed, "Add one to the daemon's --credentials-file.", "it is private, and the daemon has no credential that can read it")
	case fetcher.Is(s.err, fetcher.NotAllowed) && !u.URL.IsHTTP():
		return fetcher.Faultf(fetcher.NotAllowed, "Use the repository's https URL, and allow its origin.", "%v", s.err)
	}
	return fetcher.AsFault(s.err)
}
