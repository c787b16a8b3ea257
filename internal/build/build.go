// Package build runs kustomize's own library on a walked graph, hooked at its
// HTTP client and at the git that it runs.
//
// Those two seams are global to the process, so a process renders one build at a time.
package build

import (
	"context"
	"encoding/json"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/kustomize-remote/kremote/internal/finding"
	"github.com/kustomize-remote/kremote/internal/rendercache"
	"github.com/kustomize-remote/kremote/internal/walk"
)

// Builder builds kustomizations.
type Builder struct {
	Walker *walk.Walker
	// Cache is nil to render every time.
	Cache *rendercache.Cache
}

// Request is one build.
type Request struct {
	Target  string
	Options *krusty.Options
	// Split asks for a file for each resource, as -o DIR does.
	Split bool
	// Walked, if set, is called once everything is fetched.
	Walked func()
}

// Build gives the same bytes as stock kustomize. Its error is a finding.List, unless ctx was cancelled.
func (b *Builder) Build(ctx context.Context, request Request) (*rendercache.Result, error) {
	b.Walker.LoadAnywhere = request.Options.LoadRestrictions != types.LoadRestrictionsRootOnly
	var slot *rendercache.Slot
	if b.Cache != nil {
		settings, _ := json.Marshal([]any{request.Options, request.Split})
		slot = b.Cache.Slot(ctx, b.Walker, request.Target, string(settings))
		if result, hit := slot.Load(ctx); hit {
			return result, nil
		}
	}

	// Parsing the built-in schema is a tenth of a second that most builds need, and the network leaves a core idle.
	var warming sync.WaitGroup
	b.Walker.Waiting = sync.OnceFunc(func() { warming.Go(func() { openapi.Schema() }) })
	graph := b.Walker.Walk(ctx, request.Target, walk.Base)
	request.Walked()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if len(graph.Findings(walk.Hazards).Blocking()) > 0 {
		return nil, graph.Findings(walk.Everything).Errors()
	}
	if graph.SetsSchema {
		warming.Wait()
		openapi.ResetOpenAPI()
	}

	// The render is one goroutine's work, so the checks run beside it.
	checked := make(chan finding.List, 1)
	go func() { checked <- graph.Findings(walk.Content) }()
	r := &renderer{walker: b.Walker, graph: graph, request: request, names: strings.NewReplacer()}
	result, err := r.renderRepairing(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	findings := <-checked
	if blocking := append(findings.Blocking(), r.conflicts...); len(blocking) > 0 {
		return nil, blocking.Sorted()
	}
	if err != nil {
		return nil, r.explain(err)
	}
	if slot != nil && r.repeatable() {
		slot.Save(ctx, graph, result)
	}
	return result, nil
}
