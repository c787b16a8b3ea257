package walk

import (
	"strings"

	yaml "go.yaml.in/yaml/v3"

	"github.com/kustomize-remote/kremote/internal/yamlfix"
)

// Rewrite gives the document with its keys quoted, its anchors expanded, and each entry replaced
// that spell returns a text for, in inline documents too. It gives nil if nothing
// needs changing, where anchors count only with expand, and for a document with an error.
func (d *Document) Rewrite(expand bool, spell func(*Entry) string) ([]byte, error) {
	if len(d.Report.Findings.Errors()) > 0 {
		return nil, nil
	}
	changed := len(d.Report.Keys) > 0 || expand && d.Report.Anchored
	for _, entry := range d.Entries {
		var spelling string
		if entry.IsInline() {
			inner, err := entry.Document.Rewrite(expand, spell)
			if spelling = string(inner); err != nil {
				return nil, err
			}
		} else {
			spelling = spell(entry)
		}
		if spelling != "" && entry.Node != nil {
			changed = true
			SetText(entry.Node, spelling)
		}
	}
	if !changed && !d.Edited {
		return nil, nil
	}
	return yamlfix.Encode(d.Nodes)
}

// SetText replaces the value of a scalar.
func SetText(node *yaml.Node, text string) {
	node.Tag, node.Value = "!!str", text
	if node.Style != yaml.LiteralStyle || !strings.Contains(text, "\n") {
		node.Style = yaml.DoubleQuotedStyle
	}
}
