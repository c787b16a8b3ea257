package build

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	yaml "go.yaml.in/yaml/v3"

	"github.com/kustomize-remote/kremote/fetcher"
	"github.com/kustomize-remote/kremote/internal/finding"
	"github.com/kustomize-remote/kremote/internal/walk"
	"github.com/kustomize-remote/kremote/internal/yamlfix"
	"github.com/kustomize-remote/kremote/urlparse"
)

// explain finds the real cause of a failed render. kustomize's own words come last.
func (r *renderer) explain(err error) finding.List {
	findings := r.graph.Findings(walk.Everything)
	if errs := findings.Errors(); len(errs) > 0 {
		return errs
	}
	if isKeyError(err) {
		if stuck := r.unrepairable(findings); len(stuck) > 0 {
			return stuck
		}
	}
	found := finding.Of(err)
	if r.fault != nil {
		found = finding.Of(r.fault)
	} else if _, ours := errors.AsType[*fetcher.Fault](err); !ours {
		found.Code, found.Fix = finding.BuildFailed, "This is kustomize's own error; stock kustomize gives it too."
		found.Message = r.withoutSecrets(withoutDumps(unwrap(r.names.Replace(err.Error()))))
	}
	found.Position = r.locate(r.names.Replace(err.Error()))
	return finding.List{found}
}

// unrepairable finds the keys that nothing outside kustomize can quote in time.
func (r *renderer) unrepairable(findings finding.List) finding.List {
	var stuck finding.List
	add := func(position finding.Position, key, fix string) {
		found := finding.Of(fetcher.Faultf(finding.NonStringKey, fix,
			"the key %s is not a string, and kustomize converts this resource to JSON, for a JSON patch or a plugin, before we can quote it", key))
		found.Position = position
		stuck = append(stuck, found)
	}
	generatorInputs := map[string]bool{}
	r.graph.Each(func(entry *walk.Entry, _ []*walk.Entry) {
		if entry.File != nil && !entry.Role.IsYAML() {
			generatorInputs[r.walker.Name(entry.File.Place)] = true
		}
		for key, position := range madeKeys(entry, r.walker) {
			if yamlfix.IsOddKey(&yaml.Node{Kind: yaml.ScalarNode, Value: key}, false) {
				add(position, key, "Patch this resource with a strategic-merge patch instead, or write the key, quoted, in a manifest.")
			}
		}
	})
	for _, f := range findings {
		if f.Code == finding.NonStringKey && generatorInputs[f.File] {
			f.Severity, f.Message = finding.Error, f.Message+"; the file is also a generator's input, so we may not quote it in memory"
			stuck = append(stuck, f)
		}
	}
	return stuck.Sorted()
}

// madeKeys gives the keys that kustomize itself adds on account of an entry: a generator's, and labels and annotations.
func madeKeys(entry *walk.Entry, walker *walk.Walker) map[string]finding.Position {
	keys := map[string]finding.Position{}
	switch {
	case entry.Role == walk.Data && entry.File != nil:
		keys[cmp.Or(entry.Key, entry.File.Base())] = entry.Position
	case entry.Role == walk.Env && entry.File != nil:
		for i, line := range strings.Split(string(entry.File.Text()), "\n") {
			key, _, _ := strings.Cut(strings.TrimSpace(line), "=")
			keys[key] = finding.Position{File: walker.Name(entry.File.Place), Line: i + 1}
		}
	case entry.Folder != nil && entry.Folder.Document != nil:
		at := func(node *yaml.Node) finding.Position {
			return finding.Position{File: walker.Name(entry.Folder.File.Place), Line: node.Line, Column: node.Column}
		}
		for _, root := range entry.Folder.Nodes {
			for _, generator := range []string{"configMapGenerator", "secretGenerator"} {
				for _, literal := range yamlfix.Select(root, generator, "[]", "literals", "[]") {
					key, _, _ := strings.Cut(literal.Value, "=")
					keys[key] = at(literal)
				}
			}
			for _, pairs := range slices.Concat(yamlfix.Select(root, "commonLabels"), yamlfix.Select(root, "commonAnnotations"),
				yamlfix.Select(root, "labels", "[]", "pairs")) {
				for key := range yamlfix.Pairs(pairs) {
					keys[key.Value] = at(key)
				}
			}
		}
	}
	return keys
}

// locate finds the kustomization that failed, from the last folder that the error names, and the entry if it names one.
func (r *renderer) locate(message string) finding.Position {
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
	position := finding.Position{File: r.walker.Name(folder.File.Place)}
	for _, entry := range folder.Entries {
		if text := urlparse.Redact(entry.Text); !entry.IsInline() && entry.Folder == nil &&
			(strings.Contains(unwrap(message), "'"+text+"'") || strings.Contains(unwrap(message), strconv.Quote(text))) {
			position = entry.Position
		}
	}
	return position
}

// unwrap drops the trail of folders, and the complaint that each is not a file.
func unwrap(message string) string {
	for {
		_, quoted, found := strings.Cut(message, "accumulateDirectory: ")
		inner, err := strconv.Unquote(quoted)
		if !found || err != nil {
			break
		}
		message = inner
	}
	if steps := regexp.MustCompile(`recursed (accumulation of|merging from) path '[^']*': `).FindAllStringIndex(message, -1); steps != nil {
		message = message[steps[len(steps)-1][1]:]
	}
	// For a file that it cannot use, kustomize adds that it is no folder either.
	if parts := regexp.MustCompile(`(?s)accumulation err='(.*)': (must build at directory|.*went on to take)`).FindStringSubmatch(message); parts != nil {
		message = parts[1]
	}
	return strings.TrimPrefix(message, "accumulating resources: ")
}

// withoutDumps removes the resources, patches and configurations that kustomize quotes in full.
func withoutDumps(message string) string {
	for _, dump := range []string{
		"(?s) with config: `.*`", `(?s) ?\[patch: "(\\.|[^"\\])*"\]`, `(?s) for the following resource:.*`, `(?s)Helm template:.*`,
		`(?s) in object .*`, `(?s)literal sources \[.*\]: `, `(?s)(map\[[^\]]*:|\{"|&?\w+\.\w+\{|map\[string\]interface \{\}\{).*[\]}]`,
		`(?s)\n(apiVersion|kind|data|stringData|metadata):.*`, `(?s), found \d+ in \[.*`, "(?s)(cannot unmarshal \\S+) `.*`",
	} {
		message = regexp.MustCompile(dump).ReplaceAllString(message, " ")
	}
	return strings.Join(strings.Fields(message), " ")
}

// withoutSecrets is the second line of defence: whatever is left, no value of a Secret is in it.
func (r *renderer) withoutSecrets(message string) string {
	var values []string
	r.graph.Each(func(entry *walk.Entry, _ []*walk.Entry) {
		values = append(values, urlparse.Secrets(entry.Text)...)
		switch {
		case entry.Folder != nil && entry.Folder.File != nil:
			values = append(values, yamlfix.SecretValues(entry.Folder.File.Text())...)
		case entry.IsInline():
			values = append(values, yamlfix.SecretValues([]byte(entry.Text))...)
		case entry.File == nil:
		case entry.Role.IsYAML():
			values = append(values, yamlfix.SecretValues(entry.File.Text())...)
		case bytes.Contains(bytes.ToLower(entry.From.File.Text()), []byte("secretgenerator")):
			values = append(values, string(entry.File.Content))
			for line := range strings.Lines(string(entry.File.Content)) {
				_, value, _ := strings.Cut(line, "=")
				values = append(values, cmp.Or(value, line))
			}
		}
	})
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	for _, value := range values {
		for _, spelling := range []string{strings.Join(strings.Fields(value), " "), base64.StdEncoding.EncodeToString([]byte(value))} {
			if len(spelling) >= 4 && len(spelling) <= len(message) {
				message = strings.ReplaceAll(message, spelling, "(hidden)")
			}
		}
	}
	return fmt.Sprintf("%.2000s", message)
}
