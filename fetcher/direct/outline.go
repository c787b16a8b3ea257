package direct

import (
	"context"
	"sync"

	"github.com/kustomize-remote/kremote/cache"
	"github.com/kustomize-remote/kremote/fetcher/checkout"
)

// mostOutlined is about 6 MB of ids.
const mostOutlined = 100_000

// outline names what a client needs of a commit before it knows which files it wants.
type outline struct{ structure, signposts []cache.ID }

// outlines spares a daemon the parsing of all of a commit's trees for each empty runner. It holds only
// ids, which follow from the commit's own; the objects still come through each caller's shelf.
type outlines struct {
	mu    sync.Mutex
	known map[cache.ID]outline
	ids   int
}

func (o *outlines) of(ctx context.Context, commit cache.ID, tree *checkout.Tree) (found outline, err error) {
	o.mu.Lock()
	found, ok := o.known[commit]
	o.mu.Unlock()
	if ok {
		return found, nil
	}
	if found.signposts, err = tree.Signposts(ctx, ""); err == nil {
		found.structure, err = tree.Structure(ctx)
	}
	if err != nil {
		return outline{}, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	size := len(found.structure) + len(found.signposts)
	if o.known == nil || o.ids+size > mostOutlined {
		o.known, o.ids = map[cache.ID]outline{}, 0
	}
	o.known[commit], o.ids = found, o.ids+size
	return found, nil
}
