package pinning

import (
	"context"

	"github.com/kustomize-remote/kremote/internal/finding"
	"github.com/kustomize-remote/kremote/internal/walk"
)

// Fetch brings into the cache all that a build of the target reads from remotes, and returns what kept it from that.
func Fetch(ctx context.Context, walker *walk.Walker, target string) finding.List {
	graph := walker.Walk(ctx, target, walk.Resource)
	faults := gapsIn(graph)
	// Helm reads whole charts, and a plugin may read anything in its repository.
	forTools := map[walk.Place]*walk.Entry{}
	graph.Each(func(entry *walk.Entry, _ []*walk.Entry) {
		if folder := entry.Folder; folder != nil && folder.RunsPlugin {
			forTools[walk.Place{Mount: folder.Mount}] = entry
		}
		if _, document := entry.Source(); document != nil {
			for _, chart := range document.Charts {
				if chart.Dir != nil {
					forTools[*chart.Dir] = entry
				}
			}
		}
	})
	for dir, entry := range forTools {
		if dir.Mount == nil {
			continue
		}
		if err := walker.EachFile(ctx, dir, func(walk.Copy) error { return nil }); err != nil {
			faults = append(faults, entry.About(err))
		}
	}
	return faults
}
