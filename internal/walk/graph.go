// Package walk follows a kustomization's entries, local and remote, in
// parallel, and learns what each file is for. Building, checking, locking and
// vendoring all work from the Graph that it gives.
package walk

import (
	"path"
	"path/filepath"
	"sync"

	yaml "go.yaml.in/yaml/v3"

	"github.com/kustomize-remote/kremote/fetcher"
	"github.com/kustomize-remote/kremote/internal/finding"
	"github.com/kustomize-remote/kremote/internal/lockfile"
	"github.com/kustomize-remote/kremote/internal/yamlfix"
	"github.com/kustomize-remote/kremote/urlparse"
)

// Role is what a kustomization takes an entry for.
type Role int

// The roles.
const (
	// Base is a folder with a kustomization: a component, or the target of a build.
	Base Role = iota
	// Resource is a file of manifests, or a Base.
	Resource
	// Plugin is the configuration of a generator, transformer or validator: a file, a Base, or inline text.
	Plugin
	Patch
	// Settings is a file of configurations, crds, replacements or an OpenAPI schema.
	Settings
	// Values is a helm values file that kustomize reads and hands on.
	Values
	// ChartValues is a chart's own values.yaml, and ExtraValues one of additionalValuesFiles. Helm reads both from the disk.
	ChartValues
	ExtraValues
	// Data and Env are a generator's input, whose bytes are never altered.
	Data
	Env
	// Loose is a file that no kustomization names.
	Loose
)

func (r Role) takesFolder() bool { return r == Base || r == Resource || r == Plugin }

// IsYAML reports whether files in this role are parsed.
func (r Role) IsYAML() bool { return r != Data && r != Env }

// Dialect is how a file in this role is parsed.
func (r Role) Dialect() yamlfix.Dialect {
	switch r {
	case Patch:
		return yamlfix.Patch
	case Settings, Base:
		return yamlfix.Settings
	case Values, ChartValues, ExtraValues:
		return yamlfix.Values
	case Loose:
		return yamlfix.Loose
	default:
		return yamlfix.Manifests
	}
}

// Mount is a remote's content, opened.
type Mount struct {
	// Pin has no path: the mount is the whole repository or archive.
	Pin  fetcher.Pin
	Tree fetcher.Tree
}

// Place is a file or folder, with no symlink in its path: in a Mount, or with none on the local disk.
type Place struct {
	Mount *Mount
	Path  string
}

// Rel gives the path of a place inside this folder, and whether it is inside.
func (p Place) Rel(inner Place) (string, bool) {
	rel, err := filepath.Rel("/"+p.Path, "/"+inner.Path)
	return filepath.ToSlash(rel), p.Mount == inner.Mount && err == nil && filepath.IsLocal(rel)
}

// Base is the last element of the path, or of a download's URL.
func (p Place) Base() string {
	if p.Path == "" {
		return path.Base("/" + p.Mount.Pin.Remote.Repo.Parts().Path)
	}
	return path.Base(filepath.ToSlash(p.Path))
}

// File is a file's content, read once however many entries name it.
type File struct {
	Place
	Content []byte
	// Text is the content as yamlfix.Normalize gives it.
	Text    func() []byte
	reports sync.Map // yamlfix.Dialect -> func() *yamlfix.Report
}

// Report inspects the file, once for each dialect.
func (f *File) Report(dialect yamlfix.Dialect) *yamlfix.Report {
	report, _ := f.reports.LoadOrStore(dialect, sync.OnceValue(func() *yamlfix.Report { return yamlfix.Inspect(f.Text(), dialect) }))
	return report.(func() *yamlfix.Report)()
}

// Document is YAML that has entries of its own: a kustomization, a plugin's configuration, or inline text.
type Document struct {
	// Nodes have their aliases expanded, so that each entry has a node to itself.
	Nodes   []*yaml.Node
	Report  *yamlfix.Report
	Entries []*Entry
	Charts  []Chart
	// Edited tells Rewrite that a caller has changed Nodes.
	Edited bool
}

// Chart is a helm chart that a Document inflates.
type Chart struct {
	Name, Version, Repo string
	Devel               bool
	// Home is chartHome as written, and HomeNode where, if it is.
	Home     string
	HomeNode *yaml.Node
	RepoNode *yaml.Node
	// Dir is the chart's folder if it is there already, and Err why not.
	Dir      *Place
	Err      error
	Position finding.Position
}

// Folder is a kustomization.
type Folder struct {
	Place
	File *File
	*Document
	// Consumer is set if the folder yields plugin configurations. Paths in those are relative to the Consumer.
	Consumer *Folder
	// RunsPlugin is true if it configures a plugin that is not built into kustomize.
	RunsPlugin bool
	// Err says why there is no Document.
	Err error

	depth int
}

// Entry is a path, a URL or inline text in a Document.
type Entry struct {
	Role Role
	// Text is the path or URL. In a generator's files, Key is what stands before the equals sign.
	Text, Key string
	Position  finding.Position
	// Node is where it is written. It is nil for the target and for a chart's own values.
	Node *yaml.Node
	// From is the folder that Text is relative to.
	From *Folder

	// Pin is set if Text is a remote, with the reading that held.
	Pin *fetcher.Pin
	// An entry leads to a Folder or to a File, unless it is inline or has an Err.
	Folder *Folder
	File   *File
	// Document is set for inline text, and for a file of plugin configurations.
	Document *Document
	Err      error

	// doubtful means that a patch may change the entry before kustomize uses it.
	doubtful bool
	// remoteFailed means that Err is about a remote, which kustomize must not try for itself.
	remoteFailed bool
	// viaResources means that what the entry yields goes to whoever consumes its folder.
	viaResources bool
}

// IsInline reports whether the entry is itself YAML, rather than the name of some.
func (e *Entry) IsInline() bool { return e.Document != nil && e.File == nil }

// Consumer is the folder that runs the plugins which this entry configures, or nil if it configures none.
func (e *Entry) Consumer() *Folder {
	switch {
	case e.viaResources:
		return e.From.Consumer
	case e.Role == Plugin:
		return e.From
	default:
		return nil
	}
}

// Graph is everything that a target leads to.
type Graph struct {
	Root *Entry
	// Lock is the target's lock file, if it has one.
	Lock *lockfile.Lock
	// UsesTools is true if building may run helm or a plugin.
	UsesTools bool
	// SetsSchema is true if some kustomization has an openapi field.
	SetsSchema bool
	// HasCloneableFile is true if some local file has a name that kustomize could take for a repository.
	HasCloneableFile bool

	walker *Walker
	trace  *tracer
}

// Each visits every entry once, in the order of the files. via is the entries that led there, the outermost first.
func (g *Graph) Each(visit func(entry *Entry, via []*Entry)) {
	seen := map[*Folder]bool{}
	var descend func(entry *Entry, via []*Entry)
	descend = func(entry *Entry, via []*Entry) {
		visit(entry, via)
		inner := entry.Document
		if folder := entry.Folder; folder != nil && !seen[folder] {
			seen[folder], inner = true, folder.Document
		}
		if inner != nil {
			for _, child := range inner.Entries {
				descend(child, append(via, entry))
			}
		}
	}
	descend(g.Root, nil)
}

// Remotes lists the entries that are remotes.
func (g *Graph) Remotes() []*Entry {
	var remotes []*Entry
	g.Each(func(entry *Entry, _ []*Entry) {
		if entry.Pin != nil {
			remotes = append(remotes, entry)
		}
	})
	return remotes
}

// Name is how messages call a place: by its path from the working folder, or by its URL at the commit.
func (w *Walker) Name(place Place) string {
	if place.Mount == nil {
		if rel, err := filepath.Rel(w.WorkDir().Path, place.Path); err == nil && len(rel) < len(place.Path) {
			return rel
		}
		return place.Path
	}
	remote := place.Mount.Pin.Remote
	named := urlparse.Remote{Kind: remote.Kind, Repo: remote.Repo, Path: place.Path, Ref: remote.Ref}
	if remote.Kind == urlparse.Git {
		named.Ref = string(place.Mount.Pin.ID)
	}
	return named.String()
}
