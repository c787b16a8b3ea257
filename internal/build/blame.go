package build

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	yaml "go.yaml.in/yaml/v3"

	"github.com/kustomize-remote/kremote/internal/finding"
	"github.com/kustomize-remote/kremote/internal/walk"
	"github.com/kustomize-remote/kremote/internal/yamlfix"
	"github.com/kustomize-remote/kremote/urlparse"
)

// inquiry looks for the place that one of kustomize's errors is about, since they name no line and seldom a file.
type inquiry struct {
	*renderer
	found *finding.Finding
	// folder is the kustomization that failed.
	folder *walk.Folder
}

// objectID matches kustomize's Kind.version.group/name.namespace.
const objectID = `"?([^. "]+)\.[^/ ]*/([^ "]+)\.[^ ".]+`

func (r *renderer) blame(found *finding.Finding, message string) {
	q := inquiry{r, found, r.failedFolder(message)}
	message = unwrap(message)
	found.Position = finding.Position{File: r.walker.Name(q.folder.File.Place)}
	for _, entry := range q.folder.Entries {
		if text := urlparse.Redact(entry.Text); !entry.IsInline() && (strings.Contains(message, "'"+text+"'") || strings.Contains(message, strconv.Quote(text))) {
			found.Position = entry.Position
		}
	}
	if found.Code != finding.BuildFailed {
		return
	}
	for _, rule := range []struct {
		pattern string
		find    func(match []string)
		fix     string
	}{
		{
			`(?:no matches for|multiple matches for) (?:Original)?Id ` + objectID, func(m []string) { q.object(walk.Patch, m[1], m[2]) },
			"Give the patch the apiVersion, kind, name and namespace of exactly one resource, or give it a target.",
		},
		{`already registered id: ` + objectID, func(m []string) { q.repeated(m[1], m[2]) }, "Include it once. To change a resource of a base, patch it."},
		{
			`cycle detected: URI .*`, func(m []string) { found.Code, found.Message = finding.Cycle, m[0] },
			"kustomize refuses a remote if the URL of one that leads to it starts with its own. Add a ?ref= to it, or use a relative path.",
		},
		{`cannot write (\S+) (\S+):`, func(m []string) { q.output(m[1], m[2]) }, ""},
		{`must specify a target for JSON patch`, func([]string) { q.untargeted() }, "Add a target beside it, such as target: {kind: Deployment, name: web}."},
		{`Unexpected kind: (\S+)`, func(m []string) { q.operation("op", m[1]) }, "An op is add, remove, replace, move, copy or test."},
		{
			`(?:operation does not apply: [^:]*|for path|testing value):? ["']?(/[^\s"']*?)["']?[: ]`, func(m []string) { q.operation("path", m[1]) },
			"Check the path against every resource that the target selects. Write a / inside a key as ~1.",
		},
		{`number of previous names`, func([]string) { q.field("namespace", "namePrefix", "nameSuffix") }, "Take the comma out of the name or namespace."},
		{`invalid literal source`, func([]string) { q.literal() }, "Write it as KEY=VALUE."},
		{`configmap (\S+) illegally repeats`, func(m []string) { q.generator(m[1]) }, "Give each key once, across literals, files and envs."},
		{
			`Name:"([^"]*)".* (?:cannot merge or replace|behavior must be merge or replace)`, func(m []string) { q.generator(m[1]) },
			"Set behavior to merge or replace if, and only if, a base has an object of this name and namespace.",
		},
		{`(?i)helm|rnode slice into resource map|chart`, func([]string) { q.chart(message) }, ""},
		{`replacement|selected by|fieldPath|options\.index|delimiter`, func([]string) { q.field("replacements") }, ""},
		{`\bvar\b`, func([]string) { q.field("vars") }, ""},
		{`(?i)patch|wrong node kind`, func([]string) { q.field("patches", "patchesStrategicMerge", "patchesJson6902") }, ""},
	} {
		if match := regexp.MustCompile(rule.pattern).FindStringSubmatch(message); match != nil {
			found.Fix = cmp.Or(rule.fix, found.Fix)
			rule.find(match)
			return
		}
	}
}

// failedFolder is the last one that the error names.
func (r *renderer) failedFolder(message string) *walk.Folder {
	folder, latest := r.graph.Root.Folder, -1
	r.graph.Each(func(entry *walk.Entry, _ []*walk.Entry) {
		if entry.Folder == nil {
			return
		}
		name := entry.Folder.Path
		if mount := entry.Folder.Mount; mount != nil {
			name = strings.TrimSuffix(mount.Pin.Remote.Repo.String()+"//"+name, "//")
		}
		if at := strings.LastIndex(message, "recursed accumulation of path '"+name+"'"); at > latest {
			folder, latest = entry.Folder, at
		}
	})
	return folder
}

// own keeps the documents of the failed kustomization itself.
func (q inquiry) own(role walk.Role) []walk.Object {
	return slices.DeleteFunc(q.graph.Objects(role), func(d walk.Object) bool { return cmp.Or(d.Entry.Folder, d.Entry.From) != q.folder })
}

// below keeps the resources that the failed kustomization includes, at any depth, under a kind and name.
func (q inquiry) below(kind, name string) []walk.Object {
	all := slices.DeleteFunc(q.graph.Objects(walk.Resource), func(d walk.Object) bool {
		return d.Kind() != kind || !slices.ContainsFunc(d.Via, func(e *walk.Entry) bool { return e.Folder == q.folder })
	})
	if exact := slices.DeleteFunc(slices.Clone(all), func(d walk.Object) bool { return d.Name() != name }); len(exact) > 0 {
		return exact
	}
	return slices.DeleteFunc(all, func(d walk.Object) bool { return !strings.Contains(name, d.Name()) }) // It has a prefix or a suffix by now.
}

func (q inquiry) point(d walk.Object) { q.found.Position, q.found.Resource = d.At(d.Root), d.String() }

func (q inquiry) object(role walk.Role, kind, name string) {
	documents := q.own(role)
	if i := slices.IndexFunc(documents, func(d walk.Object) bool { return d.Kind() == kind && d.Name() == name }); i >= 0 {
		q.point(documents[i])
	}
}

func (q inquiry) repeated(kind, name string) {
	if twins := q.below(kind, name); len(twins) == 2 && twins[0].At(twins[0].Root) != twins[1].At(twins[1].Root) {
		q.point(twins[1])
		q.found.Message += "; the other is at " + twins[0].At(twins[0].Root).String()
	}
}

func (q inquiry) output(kind, name string) {
	if sources := q.below(kind, name); len(sources) == 1 {
		q.point(sources[0])
	} else if len(sources) == 0 {
		q.chart("")
	}
}

func (q inquiry) untargeted() {
	for _, d := range q.own(walk.Patch) {
		for _, k := range q.own(walk.Base) {
			for _, patch := range k.Nodes("patches", "[]") {
				if d.Root.Kind == yaml.SequenceNode && yamlfix.Field(patch, "target") == nil && slices.Contains(patch.Content, d.Entry.Node) {
					q.found.Position = d.Entry.Position
					return
				}
			}
		}
	}
}

func (q inquiry) operation(field, value string) {
	var places []finding.Position
	for _, d := range q.own(walk.Patch) {
		for _, operation := range d.Nodes("[]") {
			if yamlfix.Text(yamlfix.Field(operation, field)) == value {
				places = append(places, d.At(operation))
			}
		}
	}
	if len(places) == 0 {
		q.field("patches", "patchesJson6902")
		return
	}
	q.found.Position = places[0]
	for _, other := range places[1:min(len(places), 5)] {
		q.found.Message += "; or it is the operation at " + other.String()
	}
}

func (q inquiry) literal() {
	for _, d := range slices.Concat(q.own(walk.Base), q.own(walk.Plugin)) {
		for _, generator := range d.Generators() {
			for _, literal := range yamlfix.Select(generator, "literals", "[]") {
				if strings.Index(literal.Value, "=") < 1 {
					q.found.Position = d.At(literal)
					return
				}
			}
		}
	}
}

func (q inquiry) generator(name string) {
	for _, d := range slices.Concat(q.own(walk.Base), q.own(walk.Plugin)) {
		for _, generator := range d.Generators() {
			if walk.GeneratorName(generator) == name {
				q.found.Position, q.found.Resource = d.At(generator), "the generator "+name
			}
		}
	}
}

// chart points at the chart that the message names, or else at the first.
func (q inquiry) chart(message string) {
	for i, chart := range q.folder.Charts {
		if i == 0 || strings.Contains(message, "/"+chart.Name+" ") || strings.Contains(message, " "+chart.Name+"/") {
			q.found.Position = chart.Position
		}
	}
}

// field points at the first of the kustomization's fields that is there, unless there is a better place already.
func (q inquiry) field(names ...string) {
	for _, d := range q.own(walk.Base) {
		for key := range yamlfix.Pairs(d.Root) {
			if q.found.Line == 0 && slices.Contains(names, key.Value) {
				q.found.Position = d.At(key)
			}
		}
	}
}
