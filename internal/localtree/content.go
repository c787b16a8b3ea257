package localtree

import (
	"bytes"
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v3"

	"github.com/kustomize-remote/kremote/internal/walk"
	"github.com/kustomize-remote/kremote/internal/yamlfix"
)

// contentOf gives an entry's file in the form that every version of kustomize reads as we do.
func (l *layout) contentOf(entry *walk.Entry) []byte {
	file := entry.File
	if !entry.Role.IsYAML() {
		return file.Content
	}
	if entry.Document != nil {
		return l.rewrite(entry.Document, file, entry.Consumer())
	}
	dialect := entry.Role.Dialect()
	report := file.Report(dialect)
	if len(report.Findings.Errors()) > 0 {
		return file.Content
	}
	// Helm resolves anchors itself.
	if !report.Anchored || dialect == yamlfix.Values {
		return quoteYesAndNo(yamlfix.Quote(file.Text(), report.Keys))
	}
	documents := yamlfix.Parse(file.Text(), dialect).Documents
	for i, document := range documents {
		documents[i] = yamlfix.Expand(document)
	}
	text, err := yamlfix.Encode(documents)
	l.fail(entry.Position, err)
	return quoteYesAndNo(text)
}

// quoteYesAndNo quotes the keys that are strings today, and booleans to the YAML 1.1 parser of an old kubectl.
func quoteYesAndNo(text []byte) []byte {
	for beforeColon := range bytes.SplitSeq(text, []byte(":")) {
		beforeColon = bytes.TrimRight(beforeColon, " ")
		word := beforeColon[bytes.LastIndexAny(beforeColon, " \n{,")+1:]
		if len(word) <= 3 && slices.Contains([]string{"y", "n", "yes", "no", "on", "off"}, strings.ToLower(string(word))) {
			return yamlfix.Quote(text, yamlfix.Inspect(text, yamlfix.Values).Keys)
		}
	}
	return text
}

// spellOutFolderName gives a ValueAddTransformer the value that it would take from its folder, whose name changes.
func spellOutFolderName(document *walk.Document, name string) {
	for _, config := range objectsIn(document.Nodes) {
		text := func(field string) string { return yamlfix.Text(yamlfix.Field(config, field)) }
		if text("apiVersion") == "builtin" && hasKind(config, "ValueAddTransformer") && text("value") == "" {
			walk.SetText(ensureField(config, "value", yaml.ScalarNode), name)
			document.Edited = true
		}
	}
}

func listFoldersAsBases(document *walk.Document) {
	isFolder := map[*yaml.Node]bool{}
	for _, entry := range document.Entries {
		isFolder[entry.Node] = entry.Folder != nil
	}
	for _, root := range document.Nodes {
		listed := yamlfix.Select(root, "resources", "[]")
		folders := slices.DeleteFunc(slices.Clone(listed), func(node *yaml.Node) bool { return !isFolder[node] })
		if len(folders) > 0 {
			bases := ensureField(root, "bases", yaml.SequenceNode)
			bases.Content = append(folders, bases.Content...)
			yamlfix.Field(root, "resources").Content = slices.DeleteFunc(listed, func(node *yaml.Node) bool { return isFolder[node] })
		}
	}
}

// ensureField finds a value of some kind in a map, or puts an empty one there.
func ensureField(mapping *yaml.Node, name string, kind yaml.Kind) *yaml.Node {
	value := yamlfix.Field(mapping, name)
	if value == nil {
		value = &yaml.Node{}
		mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: name}, value)
	}
	if value.Kind != kind {
		*value = yaml.Node{Kind: kind}
	}
	return value
}
