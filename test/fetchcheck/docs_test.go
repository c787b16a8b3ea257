package fetchcheck_test

import (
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
