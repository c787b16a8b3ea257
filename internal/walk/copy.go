package walk

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/kustomize-remote/kremote/fetcher"
)

// Copy is a file to be written somewhere else.
type Copy struct {
	// Name is relative, with slashes.
	Name       string
	Content    []byte
	Executable bool
}

// EachFile reads every file below a folder, for a program that reads the disk.
// A symlink becomes what it leads to; one that leads nowhere, or out of a remote, is left out.
func (w *Walker) EachFile(ctx context.Context, dir Place, visit func(Copy) error) error {
	type source struct {
		place Place
		copy  Copy
	}
	var sources []source
	count := 0
	var descend func(dir Place, prefix string, ancestors []Place) error
	descend = func(dir Place, prefix string, ancestors []Place) error {
		entries, err := w.list(ctx, dir)
		if count += len(entries); count > w.Limits.Files {
			return w.Limits.TooManyFiles()
		}
		for _, entry := range entries {
			place, mode, err := w.Locate(ctx, dir, entry.Name)
			switch name := path.Join(prefix, entry.Name); {
			case !fetcher.SafeName(entry.Name) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fetcher.ErrEscapes):
				err = nil
			case err == nil && mode != fetcher.Dir:
				sources = append(sources, source{place, Copy{Name: name, Executable: mode == fetcher.Executable}})
			case err == nil && !slices.Contains(ancestors, place):
				err = descend(place, name, append(ancestors, place))
			}
			if err != nil {
				return err
			}
		}
		return err
	}
	err := descend(dir, "", []Place{dir})
	if err == nil && dir.Mount != nil {
		paths := make([]string, len(sources))
		for i, s := range sources {
			paths[i] = s.place.Path
		}
		err = dir.Mount.Tree.Prefetch(ctx, paths)
	}
	var total int64
	for i := 0; i < len(sources) && err == nil; i++ {
		file := sources[i].copy
		file.Content, err = w.readOnce(ctx, sources[i].place)
		if total += int64(len(file.Content)); total > w.Limits.UnpackedSize {
			return w.Limits.UnpacksTooLarge()
		}
		if err == nil {
			err = visit(file)
		}
	}
	return err
}

// WriteTo writes the file below root, which no name can lead out of.
func (c Copy) WriteTo(root *os.Root) error {
	mode := fs.FileMode(0o644)
	if c.Executable {
		mode = 0o755
	}
	if err := root.MkdirAll(path.Dir(c.Name), 0o755); err != nil {
		return err
	}
	return root.WriteFile(c.Name, c.Content, mode)
}
