package direct

import (
	"context"
	"time"

	"github.com/kustomize-remote/kremote/cache"
	"github.com/kustomize-remote/kremote/fetcher/checkout"
)

// A commit that builds keep asking for other files of is likely a repository of many bases. Fetching the rest
// of its YAML at once makes it a few downloads, and a few bundles on disk and in the mirror, not one for each base.
const (
	// popularAt counts bundles: the trees, the signposts, and two builds' files.
	popularAt = 4
	// mostAhead and aheadPatience bound what one build may have to wait for on behalf of the others.
	mostAhead     = 20_000
	aheadPatience = 5 * time.Second
)

// fetchForMany is FetchBlobs for a daemon.
func (c *commit) fetchForMany(ctx context.Context, tree *checkout.Tree, blobs []cache.ID) error {
	sh := c.shelf
	if len(sh.missing(blobs)) == 0 {
		return nil
	}
	// The count must take in the downloads that are queued before ours. They take the public entry's turn themselves.
	select {
	case sh.privateEntry.Turn() <- struct{}{}:
		defer func() { <-sh.privateEntry.Turn() }()
	case <-ctx.Done():
		return ctx.Err()
	}
	bundles := 0
	for _, entry := range sh.entries() {
		bundles += len(entry.Bundles())
	}
	// One request can add two bundles. Past that, fetching ahead has been done or has failed.
	if (bundles == popularAt || bundles == popularAt+1) && len(sh.missing(blobs)) > 0 {
		ahead, giveUp := context.WithCancel(ctx)
		defer giveUp()
		defer time.AfterFunc(aheadPatience, giveUp).Stop()
		if likely, _ := tree.YAMLFiles(ahead, mostAhead); len(likely) > 0 {
			_ = c.FetchBlobs(ahead, append(likely, blobs...))
		}
	}
	return c.FetchBlobs(ctx, blobs)
}
