package paths_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	. "github.com/kustomize-remote/kremote/internal/testkit"
	"github.com/kustomize-remote/kremote/internal/testkit/forge"
)

func TestVendorReplacesItsOwnFolderWithASmallDiff(t *testing.T) {
	t.Parallel()
	m, repo := app(t)
	out := filepath.Join(m.Dir, "deep/out")
	m.Run(Kremote, "vendor", "app", "deep/out").Says("wrote 5 files")
	before := readTree(t, out)
	repo.CommitTo("v2", forge.Files{"base/kustomization.yaml": Resources("a.yaml"), "base/a.yaml": ConfigMap("a", "second")})
	m.Write(forge.Files{"app/kustomization.yaml": Resources(repo.URL()+"//base?ref=v2", "b.yaml"), "link": forge.Symlink("deep/out")})
	m.Run(Kremote, "vendor", "app", "link").OK()
	Equal(t, m.Run(Stock, "build", "app").OK(), m.Run(Stock, "build", out).OK())
	delete(before, "c.yaml")
	Equal(t, "", cmp.Diff(slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(readTree(t, out)))))
	if beside, _ := os.ReadDir(filepath.Dir(out)); len(beside) != 1 {
		t.Errorf("left beside the folder: %v", beside)
	}
}

func TestVendorLosesNothing(t *testing.T) {
	t.Parallel()
	m, repo := app(t)
	for _, out := range []string{"edited", "added", "repository", "good"} {
		m.Run(Kremote, "vendor", "app", out).OK()
	}
	m.Write(forge.Files{
		"mine/notes.txt": "mine", "edited/b.yaml": ConfigMap("b", "edited"), "added/sub/notes.txt": "mine", "repository/.git/HEAD": "mine",
		"broken/kustomization.yaml": Resources(repo.URL() + "//base?ref=absent"), "around/kustomization.yaml": Resources("../good"),
	})
	before := readTree(t, m.Dir)
	for _, refusal := range [][]string{
		{"did not write it", "app", "mine", "--discard-changes"}, {"did not write it", "app", "app"}, {"did not write it", "app", "."},
		{"did not write it", "app", "mine/notes.txt"}, {"b.yaml", "app", "edited"}, {"sub/notes.txt", "app", "added"},
		{"git repository", "app", "repository", "--discard-changes"}, {"ref-not-found", "broken", "good"},
		{"would be replaced", "good", "good"}, {"would be replaced", "around", "good"},
	} {
		m.Run(Kremote, append([]string{"vendor"}, refusal[1:]...)...).Fails(refusal[0])
	}
	Equal(t, "", cmp.Diff(before, readTree(t, m.Dir)))
	m.Run(Kremote, "vendor", "app", "edited", "--discard-changes").OK()
	Equal(t, "", cmp.Diff(readTree(t, filepath.Join(m.Dir, "good")), readTree(t, filepath.Join(m.Dir, "edited"))))
}

func TestVendorAfterACheckoutWithCRLF(t *testing.T) {
	t.Parallel()
	m, _ := app(t)
	m.Run(Kremote, "vendor", "app", "out").OK()
	for name, content := range readTree(t, filepath.Join(m.Dir, "out")) {
		m.Write(forge.Files{"out/" + name: strings.ReplaceAll(content, "\n", "\r\n")})
	}
	m.Run(Kremote, "vendor", "app", "out").OK()
}

func TestVendorIntoTheWorkingFolder(t *testing.T) {
	t.Parallel()
	m, _ := app(t)
	script := m.Command("sh", "-c", `mkdir out && cd out && "$0" vendor ../app . && "$0" vendor ../app . && "$1" build .`, m.Path(Kremote), m.Path(Stock))
	Equal(t, m.Run(Stock, "build", "app").OK(), m.Exec(script).OK())
}
