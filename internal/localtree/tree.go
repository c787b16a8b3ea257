// Package localtree writes a kustomization and all that it leads to as plain
// files, which any kustomize builds with no network.
//
// The target's kustomization is at the root. Every other folder is flattened into
// _bases/HASH/NAME, so that no base lies above the root or above another. A file
// keeps its path, unless it is remote or outside its folder: then it goes to
// _files/HASH/NAME in the folder that names it, where the default load restrictor accepts it.
package localtree

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"

	"github.com/kustomize-remote/kremote/cache"
	"github.com/kustomize-remote/kremote/internal/finding"
	"github.com/kustomize-remote/kremote/internal/walk"
)

// Options say how a tree is made. The zero value runs no program and pulls no chart.
type Options struct {
	// Helm is the program that pulls charts. Without one, that is left to whoever builds the tree.
	Helm string
	// Offline makes a chart that needs pulling an error.
	Offline bool
	// OldKubectl lists folders under bases, the only place where kubectl before 1.21 takes one.
	OldKubectl bool
	// Render builds the target, if cause rules out a tree of its sources. Without it, cause is an error.
	Render func(cause finding.Finding) ([]byte, error)
}

// tree is files by their names.
type tree map[string]walk.Copy

func (t tree) names() []string { return slices.Sorted(maps.Keys(t)) }

// id is the same for any two trees with the same content.
func (t tree) id() cache.ID {
	var parts []string
	for _, name := range t.names() {
		parts = append(parts, name, strconv.FormatBool(t[name].Executable), string(cache.Sum(t[name].Content)))
	}
	return cache.SumOf(parts...)
}

// writeTo makes a folder hold the tree and nothing else. It leaves alone the
// files that are right, since someone may be reading them, and returns the bytes written.
func (t tree) writeTo(dir string) (written int64, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return 0, err
	}
	defer root.Close()
	folders := map[string]bool{".": true}
	for name := range t {
		for name = path.Dir(name); !folders[name]; name = path.Dir(name) {
			folders[name] = true
		}
	}
	missing := maps.Clone(t)
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch file, wanted := t[name]; {
		case err != nil:
			return err
		case entry.IsDir() && folders[name]:
			if info, err := entry.Info(); err != nil || info.Mode()&0o700 == 0o700 {
				return err
			}
			return root.Chmod(name, 0o755)
		case wanted && isOnDisk(root, file):
			delete(missing, name)
			return nil
		}
		if err := root.RemoveAll(name); err != nil || !entry.IsDir() {
			return err
		}
		return fs.SkipDir
	})
	for _, file := range missing {
		if err == nil {
			written, err = written+cache.DiskSize(int64(len(file.Content))), file.WriteTo(root)
		}
	}
	return written, err
}

func isOnDisk(root *os.Root, file walk.Copy) bool {
	info, err := root.Lstat(file.Name)
	if err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(file.Content)) || (info.Mode()&0o100 != 0) != file.Executable {
		return false
	}
	content, err := root.ReadFile(file.Name)
	return err == nil && bytes.Equal(content, file.Content)
}
