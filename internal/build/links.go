package build

import (
	"crypto/rand"
	"io/fs"
	"path"
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v3"

	"github.com/kustomize-remote/kremote/fetcher"
	"github.com/kustomize-remote/kremote/internal/walk"
	"github.com/kustomize-remote/kremote/internal/yamlfix"
)

// links spares kustomize's cloner, which starts five processes for each entry.
// A remote base is respelled as a symlink, into a copy of its tree that only we serve.
//
// Each tree, and the local disk, stands below a root with a random name. A base that
// climbs out of its repository therefore finds nothing, as containment demands.
type links struct {
	// bases is by the symlink's name, and trees by the root. The disk's tree is nil.
	bases map[string]*walk.Folder
	trees map[string]*walk.Mount
}

// link turns every remote base of the plan into a link, unless kustomize could tell the difference.
func (p *plan) link(graph *walk.Graph, walker *walk.Walker) {
	bases := slices.DeleteFunc(graph.Remotes(), func(entry *walk.Entry) bool { return entry.Folder == nil })
	// A link would inherit LoadRestrictionsNone, and show in origin annotations.
	if len(bases) == 0 || walker.LoadAnywhere || !graph.Complete() || setsBuildMetadata(graph.Root.Folder) {
		return
	}
	l := &links{bases: map[string]*walk.Folder{}, trees: map[string]*walk.Mount{}}
	root := "/" + rand.Text()
	l.trees[root] = graph.Root.Folder.Mount
	edits := map[*walk.Folder][]yamlfix.Key{}
	for _, entry := range bases {
		spelling := entry.Text
		if entry == graph.Root {
			spelling = p.target
		}
		if countsAsCycle(entry, spelling) {
			return
		}
		if entry == graph.Root {
			continue
		}
		// Editing in place leaves every other byte alone, so it needs the text as written, with no alias of the entry.
		if p.kustomizations[entry.From.File.Place] != nil || entry.From.Report.Anchored {
			return
		}
		name := rand.Text()
		l.bases[name], l.trees[rootOfLink(name)] = entry.Folder, entry.Folder.Mount
		edits[entry.From] = append(edits[entry.From], yamlfix.Key{Line: entry.Node.Line, Column: entry.Node.Column, Text: entry.Text, NewText: name})
	}
	for folder, scalars := range edits {
		p.kustomizations[folder.File.Place] = yamlfix.Quote(folder.File.Text(), scalars)
	}
	p.links, p.target = l, path.Join(root, graph.Root.Folder.Path)
}

func rootOfLink(name string) string { return "/" + name + ".git" }

func setsBuildMetadata(target *walk.Folder) bool {
	return slices.ContainsFunc(target.Nodes, func(root *yaml.Node) bool { return yamlfix.Field(root, "buildMetadata") != nil })
}

// countsAsCycle is true if kustomize refuses a remote below this one, because this one's URL starts with it.
func countsAsCycle(outer *walk.Entry, spelling string) bool {
	below := (&walk.Graph{Root: outer}).Remotes()[1:]
	return slices.ContainsFunc(below, func(inner *walk.Entry) bool { return strings.HasPrefix(spelling, inner.Text) })
}

// locateLinked is locate for a plan with links.
func (w *world) locateLinked(name string) (place walk.Place, mode fetcher.Mode, root string, err error) {
	if base := w.links.bases[path.Base(name)]; base != nil {
		return base.Place, fetcher.Dir, rootOfLink(path.Base(name)), nil
	}
	top, rest, _ := strings.Cut(strings.TrimPrefix(name, "/"), "/")
	root = "/" + top
	switch mount, known := w.links.trees[root]; {
	case !known:
		err = fs.ErrNotExist
	case mount == nil:
		place, mode, err = w.locateOnDisk("/" + rest)
	default:
		place, mode, err = w.walker.Locate(w.ctx, walk.Place{Mount: mount}, rest)
	}
	return place, mode, root, w.record(err)
}
