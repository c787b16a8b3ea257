// Package build runs kustomize's own library on a walked graph, hooked at its
// HTTP client and at the git that it runs.
//
// Those two seams are global to the process, so a process renders one build at a time.
package build

import (
	"context"
	"encoding/json"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/kustomize-remote/kremote/fetcher"
	"github.com/kustomize-remote/kremote/internal/finding"
	"github.com/kustomize-remote/kremote/internal/rendercache"
	"github.com/kustomize-remote/kremote/internal/walk"
)

// Builder builds kustomizations.
type Builder struct {
	Walker *walk.Walker
	// LastKnown, if set, answers from the cache with no request. While Walker waits
	// for the origins, its answers are rendered, and used if Walker finds the very same.
	LastKnown fetcher.Source
	// Cache is nil to render every time.
	Cache *rendercache.Cache
}

// Request is one build.
type Request struct {
	Target  string
	Options *krusty.Options
	// Split asks for a file for each resource, as -o DIR does.
	Split bool
	// Offline keeps helm from pulling a chart.
	Offline bool
	// Walked, if set, is called once everything is fetched.
	Walked func()
}

// Build gives the same bytes as stock kustomize. Its error is a finding.List, unless ctx was cancelled.
func (b *Builder) Build(ctx context.Context, request Request) (*rendercache.Result, error) {
	reserveVariables()
	b.Walker.LoadAnywhere = request.Options.LoadRestrictions != types.LoadRestrictionsRootOnly
	var slot *rendercache.Slot
	if b.Cache != nil {
		settings, _ := json.Marshal(struct {
			*krusty.Options
			Split bool
		}{request.Options, request.Split})
		slot = b.Cache.Slot(ctx, b.Walker, request.Target, string(settings))
		if result, hit := slot.Load(ctx); hit {
			return result, nil
		}
	}

	// If only a remote has changed since a stored render, the last answers are known to be wrong.
	idle := b.useIdleTime(ctx, request, slot == nil || !slot.RemotesChanged)
	graph := b.Walker.Walk(ctx, request.Target, walk.Base)
	if request.Walked != nil {
		request.Walked()
	}
	outcome := idle.finish(graph)
	if outcome == nil && ctx.Err() == nil {
		outcome = newRenderer(b.Walker, graph, request).run(ctx)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if outcome.repeatable && slot != nil {
		slot.Save(ctx, graph, outcome.result)
	}
	return outcome.result, outcome.err
}

// outcome is how the render of one graph ended.
type outcome struct {
	result *rendercache.Result
	err    error
	// repeatable is true if the graph's inputs alone gave the result.
	repeatable bool
}

func newRenderer(walker *walk.Walker, graph *walk.Graph, request Request) *renderer {
	return &renderer{walker: walker, graph: graph, request: request, names: strings.NewReplacer()}
}

func (r *renderer) run(ctx context.Context) *outcome {
	if len(r.graph.Findings(walk.Hazards).Blocking()) > 0 {
		return &outcome{err: r.graph.Findings(walk.Everything).Errors()}
	}
	if missing := r.chartsToPull(); r.request.Offline && len(missing) > 0 {
		return &outcome{err: missing}
	}
	// The render is one goroutine's work, so the checks run beside it.
	checked := make(chan finding.List, 1)
	go func() { checked <- r.graph.Findings(walk.Content) }()
	defer giveHeadroom(r.graph)()
	result, err := r.renderRepairing(ctx)
	if ctx.Err() != nil || r.abandoned.Load() {
		return &outcome{err: context.Canceled}
	}
	if blocking := append((<-checked).Blocking(), r.conflicts...); len(blocking) > 0 {
		return &outcome{err: blocking.Sorted()}
	}
	if err != nil {
		return &outcome{err: r.explain(err)}
	}
	return &outcome{result: result, repeatable: !r.tools && !r.unforeseen}
}
