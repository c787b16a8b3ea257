package docs_test

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/kustomize-remote/kremote/internal/testkit"
)

func matches(t *testing.T, path, pattern string) (found []string) {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(content, -1) {
		found = append(found, string(match[1]))
	}
	return found
}

func TestTroubleshootingListsEveryCodeAndNoOther(t *testing.T) {
	var declared []string
	for _, top := range []string{"cmd", "fetcher", "internal"} {
		if err := filepath.WalkDir(filepath.Join(Root(), top), func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".go") {
				declared = append(declared, matches(t, path, `\bCode += "([a-z-]+)"`)...)
			}
			return err
		}); err != nil {
			t.Fatal(err)
		}
	}
	listed := matches(t, filepath.Join(Root(), "docs/troubleshooting.md"), "(?m)^\\| `([a-z-]+)` \\|")
	slices.Sort(declared)
	slices.Sort(listed)
	Equal(t, strings.Join(declared, "\n"), strings.Join(listed, "\n"))
}

func pages(t *testing.T) []string {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(Root(), "docs", "*.md"))
	return append(found, filepath.Join(Root(), "README.md"))
}

func TestTheManualNamesEveryFlagOfOurs(t *testing.T) {
	const flagPattern = `--([a-z][a-z-]+)`
	m := NewMachine(t)
	known := regexp.MustCompile(flagPattern).FindAllString(m.Run(Stock, "build", "--help").OK(), -1)
	for _, page := range pages(t) {
		known = append(known, matches(t, page, "("+flagPattern+")")...)
	}
	help := m.Run(Fetchcheck, "--help").OK()
	for _, command := range []string{"build", "path", "vendor", "lock", "fetch", "cache prune", "cache rm", "serve", "status", "install"} {
		help += m.Run(Kremote, append(strings.Fields(command), "--help")...).OK()
	}
	for _, flag := range regexp.MustCompile(flagPattern).FindAllString(help, -1) {
		if !slices.Contains(known, flag) {
			t.Errorf("no page names %s", flag)
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	anchorOf := func(heading string) string {
		return strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	}
	for _, page := range pages(t) {
		for _, link := range matches(t, page, `\]\(([^):]+)\)`) {
			name, anchor, _ := strings.Cut(link, "#")
			headings := matches(t, filepath.Join(filepath.Dir(page), cmp.Or(name, filepath.Base(page))), `(?m)^#+ (.*)`)
			if anchor != "" && !slices.ContainsFunc(headings, func(heading string) bool { return anchorOf(heading) == anchor }) {
				t.Errorf("%s links to %s, which has no such heading", page, link)
			}
		}
	}
}
