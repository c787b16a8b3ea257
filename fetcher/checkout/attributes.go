package checkout

import (
	"bytes"
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-git/go-git/v5/plumbing/format/gitattributes"

	"github.com/kustomize-remote/kremote/fetcher"
)

var utf8BOM = []byte("\xef\xbb\xbf")

// rule is a line of a .gitattributes file in dir. go-git reads the line, but its
// matcher lets an earlier line beat a later one and does not backtrack at **.
type rule struct {
	gitattributes.MatchAttribute
	dir string
}

func parseRules(content []byte, dir string) []rule {
	var rules []rule
	for line := range strings.Lines(string(bytes.TrimPrefix(content, utf8BOM))) {
		// Like git, pass over a line that makes no sense.
		if strings.TrimSpace(line) == `""` {
			continue
		}
		if parsed, err := gitattributes.ParseAttributesLine(line, nil, dir == ""); err == nil && parsed.Name != "" {
			if name, err := strconv.Unquote(`"` + parsed.Name + `"`); err == nil && strings.HasPrefix(strings.TrimSpace(line), `"`) {
				parsed.Name = name
			}
			rules = append(rules, rule{parsed, dir})
		}
	}
	return rules
}

func (r rule) isMacro() bool { return r.Pattern == nil }

// doublestar has braces, which git takes as text, and lacks git's named classes.
var toDoublestar = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`,
	"[:alpha:]", "a-zA-Z", "[:alnum:]", "a-zA-Z0-9", "[:digit:]", "0-9", "[:xdigit:]", "0-9a-fA-F",
	"[:lower:]", "a-z", "[:upper:]", "A-Z", "[:space:]", " \t\r\n", "[:blank:]", " \t")

// bytewise makes each byte a character, since git's ? and [] match one byte.
func bytewise(text string) string {
	wide := make([]rune, len(text))
	for i := range wide {
		wide[i] = rune(text[i])
	}
	return string(wide)
}

func (r rule) matches(name string) bool {
	pattern := bytewise(toDoublestar.Replace(r.Name))
	name = bytewise(strings.TrimPrefix(name[len(r.dir):], "/"))
	if !strings.Contains(pattern, "/") {
		return doublestar.MatchUnvalidated(pattern, path.Base(name))
	}
	if strings.HasSuffix(pattern, "/**") {
		pattern += "/*"
	}
	return !strings.HasSuffix(pattern, "/") &&
		doublestar.MatchUnvalidated(strings.TrimPrefix(pattern, "/"), name)
}

// attributes holds each attribute's value, with these two for set and unset.
type attributes map[string]string

const set, unset = "\x00set", "\x00unset"

func (t *Tree) attributesOf(ctx context.Context, name string) (attributes, error) {
	rules, err := t.rulesFor(ctx, fetcher.Parent(name))
	found := attributes{}
	var apply func(list []gitattributes.Attribute)
	apply = func(list []gitattributes.Attribute) {
		for _, attribute := range slices.Backward(list) {
			if _, decided := found[attribute.Name()]; decided {
				continue
			}
			found[attribute.Name()] = attribute.Value()
			if attribute.IsUnset() {
				found[attribute.Name()] = unset
			}
			if !attribute.IsSet() {
				continue
			}
			found[attribute.Name()] = set
			for _, macro := range slices.Backward(rules) {
				if macro.isMacro() && macro.Name == attribute.Name() {
					apply(macro.Attributes)
					break
				}
			}
		}
	}
	for _, r := range slices.Backward(rules) {
		if !r.isMacro() && r.matches(name) {
			apply(r.Attributes)
		}
	}
	return found, err
}

// rulesFor lists the rules that bear on dir, the weakest first.
func (t *Tree) rulesFor(ctx context.Context, dir string) ([]rule, error) {
	return remembered(&t.mu, t.rules, dir, func() (outer []rule, err error) {
		if dir == "" {
			outer = parseRules(append([]byte("[attr]binary -diff -merge -text\n"), t.config.GlobalAttributes()...), "")
		} else if outer, err = t.rulesFor(ctx, fetcher.Parent(dir)); err != nil {
			return nil, err
		}
		content, err := t.ownFile(ctx, path.Join(dir, ".gitattributes"))
		return append(slices.Clip(outer), parseRules(content, dir)...), err
	})
}
