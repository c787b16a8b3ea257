package direct

import (
	"context"
	"io"
	"slices"

	"github.com/kustomize-remote/kremote/cache"
	"github.com/kustomize-remote/kremote/fetcher"
	"github.com/kustomize-remote/kremote/fetcher/checkout"
	"github.com/kustomize-remote/kremote/urlparse"
)

// This file is the daemon's side of Relay.

// Export is what a session gives a Relay's client. The objects last until the session is closed.
type Export struct {
	Pin     fetcher.Pin
	Objects []cache.Object
}

// ExportGit answers a GitRequest.
func (s *Session) ExportGit(ctx context.Context, request GitRequest) (Export, error) {
	remote := urlparse.Remote{Kind: urlparse.Git, Repo: request.Repo, Ref: request.Ref, Pinned: string(request.Commit)}
	if request.Ref == "" && request.Commit == "" {
		if err := s.admit(request.Repo); err != nil {
			return Export{}, err
		}
		r, err := s.repository(ctx, request.Repo)
		if err == nil {
			err = r.checkAccess(ctx, &meter{timeout: s.Timeout})
		}
		return Export{Pin: fetcher.Pin{Remote: remote, Private: err == nil && r.proven()}}, err
	}
	p, err := s.pinned(ctx, remote)
	if err != nil {
		return Export{}, err
	}
	var structure []cache.ID
	blobs := slices.Clone(request.Blobs)
	if request.Structure {
		tree := checkout.New(p.pin.ID, p.commit, p.commit.repo.config, s.limits, true)
		signposts, err := tree.Signposts(ctx, "")
		if err == nil {
			structure, err = tree.Structure(ctx)
		}
		if err != nil {
			return Export{}, err
		}
		blobs = append(blobs, signposts...)
	}
	slices.Sort(blobs)
	blobs = slices.Compact(blobs)
	if err := p.commit.FetchBlobs(ctx, blobs); err != nil {
		return Export{}, err
	}
	export := Export{Pin: p.pin}
	err = export.add(ctx, p.shelf, structure, p.commit.fetchStructure)
	if err == nil {
		err = export.add(ctx, p.shelf, blobs, p.commit.fetchBlobs)
	}
	export.Pin.Private = p.shelf.isPrivate()
	return export, err
}

func (e *Export) add(ctx context.Context, sh *shelf, ids []cache.ID, fetch download) error {
	for _, id := range ids {
		if err := sh.use(ctx, id, fetch, func(object cache.Object) error {
			_, err := object.Open()
			if err == nil {
				e.Objects = append(e.Objects, object)
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// ExportFile pins a download and gives its verified content.
func (s *Session) ExportFile(ctx context.Context, target urlparse.URL) (fetcher.Pin, *io.SectionReader, error) {
	p, err := s.pinned(ctx, urlparse.Remote{Kind: urlparse.File, Repo: target})
	if err != nil {
		return fetcher.Pin{}, nil, err
	}
	return p.pin, io.NewSectionReader(p.content, 0, p.content.Size()), nil
}

// ExportLFS gives an LFS object's verified content.
func (s *Session) ExportLFS(ctx context.Context, endpoint urlparse.URL, pointer fetcher.Pointer) (content *io.SectionReader, private bool, err error) {
	config, err := s.Config()
	if err != nil {
		return nil, false, err
	}
	object, err := s.lfsObject(&repository{access: access{origin: endpoint}, config: config}, endpoint, pointer, &meter{timeout: s.Timeout})
	if err != nil {
		return nil, false, err
	}
	content, err = object.shelf.open(ctx, pointer.ID, object.fetch)
	return content, object.shelf.isPrivate(), err
}
