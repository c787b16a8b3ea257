package direct

import (
	"cmp"
	"context"
	"strings"

	"github.com/kustomize-remote/kremote/cache"
	"github.com/kustomize-remote/kremote/fetcher"
	"github.com/kustomize-remote/kremote/fetcher/archive"
	"github.com/kustomize-remote/kremote/fetcher/oci"
	"github.com/kustomize-remote/kremote/urlparse"
)

func (s *Session) pinArtifact(ctx context.Context, p *pinned) error {
	remote := p.pin.Remote
	config, err := s.Config()
	if err != nil {
		return err
	}
	client := s.plainClient(config, remote.Repo)
	registry, err := oci.NewRepository(remote.Repo, client)
	if err != nil {
		return err
	}
	resolve := func(ctx context.Context, ref string) (id cache.ID, err error) {
		err = s.contact(ctx, &p.meter, remote.Repo, func(ctx context.Context) (err error) {
			id, err = registry.Resolve(ctx, ref)
			return err
		})
		return id, err
	}
	var sh *shelf
	a := newAccess(cache.OCIKind, remote.Repo, string(remote.Repo), client.Settings.Proxy.For(urlparse.URL("https://"+remote.Repo.Parts().Host)))
	a.proven = registry.Private
	a.prove = func(ctx context.Context, _ *meter) error {
		_, err := resolve(ctx, "sha256:"+string(sh.id))
		return err
	}
	fetch := func(ctx context.Context, _ []cache.ID, w *cache.Writer) error { return registry.Fetch(ctx, sh.id, w) }
	if remote.Immutable() {
		sh = s.newShelf(&a, &p.meter, cache.ID(cmp.Or(remote.Pinned, strings.TrimPrefix(remote.Ref, "sha256:"))))
		err = sh.reach(ctx, fetch)
	} else {
		sh, err = s.shelfOfRef(p, &a, cache.RefKey{Scope: a.public, Name: remote.Ref}, func() (cache.ID, error) { return resolve(ctx, remote.Ref) })
	}
	if err != nil {
		return err
	}
	p.settle(sh)
	p.open = func(ctx context.Context, _ urlparse.Remote) (fetcher.Tree, error) {
		return s.openArtifact(ctx, sh, fetch)
	}
	return nil
}

func (s *Session) openArtifact(ctx context.Context, sh *shelf, fetch download) (fetcher.Tree, error) {
	var layers []oci.Layer
	if err := sh.use(ctx, sh.id, fetch, func(manifest cache.Object) (err error) {
		layers, err = oci.Layers(manifest)
		return err
	}); err != nil {
		return nil, err
	}
	tree := archive.New(s.limits)
	s.onClose(tree.Close)
	for _, layer := range layers {
		content, err := sh.open(ctx, layer.ID, fetch)
		if err == nil && layer.FileName != "" {
			err = tree.AddFile(layer.FileName, content)
		} else if err == nil {
			err = tree.AddArchive(content)
		}
		if err != nil {
			return nil, err
		}
	}
	return tree, nil
}
