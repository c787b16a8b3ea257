package walk

import (
	"cmp"
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v3"

	"github.com/kustomize-remote/kremote/internal/finding"
	"github.com/kustomize-remote/kremote/internal/yamlfix"
)

// Object is one YAML document of a graph, or one item of a List.
type Object struct {
	Root   *yaml.Node
	Entry  *Entry
	Via    []*Entry
	locate func(line, column int) finding.Position
}

// Objects parses all that the entries of some roles lead to. Base stands for the kustomizations.
func (g *Graph) Objects(roles ...Role) (all []Object) {
	g.Each(func(entry *Entry, via []*Entry) {
		var roots []*yaml.Node
		switch file, parsed := entry.Source(); {
		case entry.Folder != nil && !slices.Contains(roles, Base) || entry.Folder == nil && !slices.Contains(roles, entry.Role):
		case parsed != nil:
			roots = parsed.Nodes
		case file != nil:
			roots = yamlfix.Parse(file.Text(), entry.Role.Dialect()).Documents
		}
		for _, root := range roots {
			for _, object := range append(yamlfix.Select(root, "items", "[]"), root) {
				all = append(all, Object{object, entry, slices.Clone(via), g.locator(entry, Holder(via))})
			}
		}
	})
	return all
}

// Nodes selects by a path, as yamlfix.Select does.
func (o Object) Nodes(path ...string) []*yaml.Node { return yamlfix.Select(o.Root, path...) }

// At is where one of the object's nodes is written.
func (o Object) At(node *yaml.Node) finding.Position { return o.locate(node.Line, node.Column) }

// Kind is the object's kind.
func (o Object) Kind() string { return yamlfix.Text(yamlfix.Field(o.Root, "kind")) }

// Name is the object's metadata.name.
func (o Object) Name() string {
	return yamlfix.Text(yamlfix.Field(yamlfix.Field(o.Root, "metadata"), "name"))
}

func (o Object) String() string { return o.Kind() + " " + o.Name() }

// Generators lists the ConfigMap and Secret generators of a kustomization or a plugin's configuration.
func (o Object) Generators() []*yaml.Node {
	if o.Kind() == "ConfigMapGenerator" || o.Kind() == "SecretGenerator" {
		return []*yaml.Node{o.Root}
	}
	return slices.Concat(o.Nodes("configMapGenerator", "[]"), o.Nodes("secretGenerator", "[]"))
}

// GeneratorName is the name of what a generator makes.
func GeneratorName(generator *yaml.Node) string {
	return yamlfix.Text(cmp.Or(yamlfix.Field(generator, "name"), yamlfix.Field(yamlfix.Field(generator, "metadata"), "name")))
}

// GeneratedKeys warns of the keys that kustomize itself writes without quotes, however they were given:
// a generator's, and those of the labels and annotations that a kustomization adds.
func (g *Graph) GeneratedKeys() (found finding.List) {
	add := func(key string, position finding.Position, resource string) {
		if yamlfix.IsOddKey(&yaml.Node{Kind: yaml.ScalarNode, Value: key}, false) {
			found = append(found, finding.Finding{
				Code: finding.NonStringKey, Severity: finding.Warning, Position: position, Resource: resource,
				Message: "kustomize itself writes the key " + key + " without quotes, which stock kustomize then cannot build",
				Fix:     "Rename the key. Or put it, quoted, in a manifest that no generator merges into.",
			})
		}
	}
	g.Each(func(entry *Entry, _ []*Entry) {
		switch {
		case entry.File == nil:
		case entry.Role == Data:
			add(cmp.Or(entry.Key, entry.File.Base()), entry.Position, "")
		case entry.Role == Env:
			for i, line := range strings.Split(string(entry.File.Text()), "\n") {
				if key, _, isPair := strings.Cut(strings.TrimSpace(line), "="); isPair {
					add(key, finding.Position{File: g.walker.Name(entry.File.Place), Line: i + 1, Column: 1}, "")
				}
			}
		}
	})
	mergedInto := map[string]bool{}
	for _, o := range g.Objects(Base, Plugin) {
		for _, generator := range o.Generators() {
			for _, literal := range yamlfix.Select(generator, "literals", "[]") {
				if key, _, isPair := strings.Cut(literal.Value, "="); isPair {
					add(key, o.At(literal), "")
				}
			}
			if yamlfix.Text(yamlfix.Field(generator, "behavior")) == "merge" {
				mergedInto[GeneratorName(generator)] = true
			}
		}
		for _, pairs := range slices.Concat(o.Nodes("commonLabels"), o.Nodes("commonAnnotations"), o.Nodes("labels", "[]", "pairs"),
			o.Nodes("labels"), o.Nodes("annotations")) {
			for key := range yamlfix.Pairs(pairs) {
				add(key.Value, o.At(key), "")
			}
		}
	}
	if len(mergedInto) == 0 {
		return found
	}
	for _, o := range g.Objects(Resource) {
		for key := range yamlfix.Pairs(yamlfix.Field(o.Root, "data")) {
			if mergedInto[o.Name()] {
				add(key.Value, o.At(key), o.String())
			}
		}
	}
	return found
}
