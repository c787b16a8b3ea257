package build

import (
	"context"
	"sync"
	"time"

	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/kustomize-remote/kremote/internal/rendercache"
	"github.com/kustomize-remote/kremote/internal/walk"
)

// idleWork is what a build does while its walk waits for the network.
type idleWork struct {
	walked chan struct{}
	// turn is held for each piece of work, since kustomize's state is global.
	turn sync.Mutex

	mu      sync.Mutex
	guess   *renderer
	outcome *outcome
}

func (b *Builder) useIdleTime(ctx context.Context, request Request, mayGuess bool) *idleWork {
	idle := &idleWork{walked: make(chan struct{})}
	guess := idle.once(func() {
		if b.LastKnown != nil && mayGuess {
			walker := b.Walker.Afresh(b.LastKnown)
			idle.render(ctx, newRenderer(walker, walker.Walk(ctx, request.Target, walk.Base), request))
		}
	})
	// A strategic-merge patch needs kustomize's built-in schema, which takes about a round trip to parse.
	parseSchema := idle.once(func() { openapi.Schema() })
	b.Walker.Following = func(entry *walk.Entry, isRemote bool) {
		if isRemote {
			guess()
		}
		if entry.Role == walk.Patch && (entry.Document == nil || len(entry.Document.Nodes) > 0 && entry.Document.Nodes[0].Kind == yaml.MappingNode) {
			parseSchema()
		}
	}
	return idle
}

// once gives a trigger for work that is done at most once, and only if the walk is then still waiting.
func (i *idleWork) once(work func()) func() {
	return sync.OnceFunc(func() {
		time.AfterFunc(rendercache.Settling, func() {
			i.turn.Lock()
			defer i.turn.Unlock()
			if !i.isOver() {
				work()
			}
		})
	})
}

func (i *idleWork) isOver() bool {
	select {
	case <-i.walked:
		return true
	default:
		return false
	}
}

// render runs a guess. Nothing of it may show before the origins have agreed, so it runs no helm and no plugin.
func (i *idleWork) render(ctx context.Context, guess *renderer) {
	i.mu.Lock()
	usable := !i.isOver() && !guess.graph.UsesTools && !guess.graph.SetsSchema && guess.graph.Complete()
	if usable {
		i.guess = guess
	}
	i.mu.Unlock()
	if usable {
		i.outcome = guess.run(ctx)
	}
}

// finish ends the idle work. It returns the guess's outcome if that is the outcome of graph.
func (i *idleWork) finish(graph *walk.Graph) *outcome {
	i.mu.Lock()
	close(i.walked)
	guess := i.guess
	i.mu.Unlock()
	right := guess != nil && guess.graph.SameAs(graph)
	if guess != nil && !right {
		guess.abandoned.Store(true)
	}
	i.turn.Lock()
	defer i.turn.Unlock()
	if !right || guess.unforeseen {
		return nil
	}
	return i.outcome
}
