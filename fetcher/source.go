// Package fetcher defines what a build needs from the network: a Source that
// pins remotes and opens them as files, and the typed causes of failure.
// The packages below it speak the protocols; fetcher/direct puts them together.
package fetcher

import (
	"context"
	"time"

	"github.com/kustomize-remote/kremote/cache"
	"github.com/kustomize-remote/kremote/urlparse"
)

// Source serves one caller for one build. It asks an origin about each ref at
// most once, and gives private content only after the origin accepted this caller.
// It is safe for concurrent use. Its errors are *Fault, unless the context was cancelled.
type Source interface {
	// Pin finds what the remote names right now.
	Pin(ctx context.Context, remote urlparse.Remote) (Pin, error)
	// Open gives the whole repository or archive. A plain file is the root of its tree.
	Open(ctx context.Context, pin Pin) (Tree, error)
}

// Pin is a remote at one moment.
type Pin struct {
	Remote urlparse.Remote
	// ID is a commit, or the SHA-256 of a download or an OCI manifest.
	ID cache.ID
	// Private is true if it took a credential.
	Private bool
	// RedirectedTo is where a download ended up, if that is not where it was sent.
	RedirectedTo string
}

// Outcome says how much of the network a remote needed.
type Outcome string

// The outcomes, from the cheapest.
const (
	Hit         Outcome = "hit"
	Revalidated Outcome = "revalidated"
	Fetched     Outcome = "fetched"
)

// Usage is what one repository and ref, or one download, has cost a build.
type Usage struct {
	Pin     Pin
	Outcome Outcome
	// Bytes is the size of the new content, unpacked.
	Bytes   int64
	Elapsed time.Duration
}
