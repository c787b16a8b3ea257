package yamlfix

import (
	"iter"
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v3"
)

// Target follows an alias.
func Target(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// Pairs gives a map's keys and values: its own first, then those of its merge keys. The document must have no anchor cycle.
func Pairs(mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for pending := []*yaml.Node{mapping}; len(pending) > 0; {
			next := Target(pending[0])
			var merged []*yaml.Node
			if next != nil && next.Kind == yaml.SequenceNode && next != Target(mapping) {
				merged = next.Content
			}
			for i := 0; next != nil && next.Kind == yaml.MappingNode && i < len(next.Content); i += 2 {
				if key := next.Content[i]; key.Tag == mergeTag {
					merged = append(merged, next.Content[i+1])
				} else if !yield(Target(key), Target(next.Content[i+1])) {
					return
				}
			}
			pending = slices.Concat(merged, pending[1:])
		}
	}
}

// Field finds a value by its key, in any case as kustomize's JSON decoding does. It takes and may give nil.
func Field(mapping *yaml.Node, name string) *yaml.Node {
	var folded *yaml.Node
	for key, value := range Pairs(mapping) {
		if key.Value == name {
			return value
		}
		if folded == nil && strings.EqualFold(key.Value, name) {
			folded = value
		}
	}
	return folded
}

// Text is a scalar's value, or "" for null and for anything else.
func Text(node *yaml.Node) string {
	if node == nil || node.Kind != yaml.ScalarNode || node.ShortTag() == nullTag {
		return ""
	}
	return node.Value
}

// Select gives the nodes at a path of field names, where "[]" stands for every item of a list.
func Select(node *yaml.Node, path ...string) []*yaml.Node {
	switch node = Target(node); {
	case node == nil:
		return nil
	case len(path) == 0:
		return []*yaml.Node{node}
	case path[0] != "[]":
		return Select(Field(node, path[0]), path[1:]...)
	case node.Kind != yaml.SequenceNode:
		return nil
	}
	var found []*yaml.Node
	for _, item := range node.Content {
		found = append(found, Select(item, path[1:]...)...)
	}
	return found
}

// Expand copies a document with its aliases and merge keys written out. Positions are kept.
func Expand(node *yaml.Node) *yaml.Node {
	source := Target(node)
	expanded := &yaml.Node{Kind: source.Kind, Style: source.Style, Tag: source.Tag, Value: source.Value, Line: source.Line, Column: source.Column}
	if source.Kind != yaml.MappingNode {
		for _, item := range source.Content {
			expanded.Content = append(expanded.Content, Expand(item))
		}
		return expanded
	}
	seen := make(map[string]bool, len(source.Content)/2)
	for key, value := range Pairs(source) {
		if !seen[key.Value] {
			seen[key.Value] = true
			expanded.Content = append(expanded.Content, Expand(key), Expand(value))
		}
	}
	return expanded
}
