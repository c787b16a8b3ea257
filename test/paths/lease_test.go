package paths_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	. "github.com/kustomize-remote/kremote/internal/testkit"
	"github.com/kustomize-remote/kremote/internal/testkit/forge"
)

func app(t *testing.T) (*Machine, *forge.Repo) {
	t.Helper()
	f := NewForge(t, forge.Options{})
	repo := f.Repo("org/app")
	repo.Commit(forge.Files{"base/kustomization.yaml": Resources("a.yaml"), "base/a.yaml": ConfigMap("a", "first")})
	m := NewMachine(t, f)
	m.Write(forge.Files{"app/kustomization.yaml": Resources(repo.URL()+"//base?ref=main", "b.yaml", "c.yaml"), "app/b.yaml": ConfigMap("b", "x"), "app/c.yaml": ConfigMap("c", "x")})
	return m, repo
}

func TestSameInputSamePathAndAnOldPathStays(t *testing.T) {
	t.Parallel()
	m, repo := app(t)
	paths := make([]string, 8)
	var callers sync.WaitGroup
	for i := range paths {
		callers.Go(func() { paths[i] = strings.TrimSpace(m.Run(Kremote, "path", "app").Stdout) })
	}
	callers.Wait()
	first := lease(m, "app")
	for _, path := range paths {
		Equal(t, first, path)
	}
	before := m.Run(Stock, "build", first).OK()
	repo.Commit(forge.Files{"base/a.yaml": ConfigMap("a", "second")})
	m.Run(Stock, "build", lease(m, "--max-size=1", "app")).Says("second")
	Equal(t, before, m.Run(Stock, "build", first).OK())

	expired := time.Now().Add(-25 * time.Hour)
	if err := os.Chtimes(filepath.Dir(first), expired, expired); err != nil {
		t.Fatal(err)
	}
	lease(m, "--max-size=1", "app")
	if _, err := os.Stat(first); err == nil {
		t.Error("the folder outlived its lease in a full cache")
	}
}

func TestWhatAToolWritesIsUndone(t *testing.T) {
	t.Parallel()
	m, _ := app(t)
	dir := lease(m, "app")
	want := readTree(t, dir)
	m.Write(forge.Files{"victim/b.yaml": "mine"})
	damage := forge.Files{
		"charts/x/Chart.yaml": "name: x", "kustomization.yml": "", "c.yaml": strings.Replace(want["c.yaml"], "x", "y", 1),
		"b.yaml": forge.Symlink(filepath.Join(m.Dir, "victim/b.yaml")), "_bases": forge.Symlink(filepath.Join(m.Dir, "victim")),
	}
	if err := damage.WriteBelow(dir); err != nil {
		t.Fatal(err)
	}
	m.SameAsStock("app")
	Equal(t, dir, lease(m, "app"))
	Equal(t, "", cmp.Diff(want, readTree(t, dir)))
	Equal(t, "", cmp.Diff(forge.Files{"b.yaml": "mine"}, readTree(t, filepath.Join(m.Dir, "victim"))))
}

func TestPathNeedsACacheFolderAndVendorDoesNot(t *testing.T) {
	t.Parallel()
	m, _ := app(t)
	m.Run(Kremote, "path", "--cache-dir=app/b.yaml", "app").Fails("--cache-dir", "kremote vendor")
	m.Run(Kremote, "vendor", "--cache-dir=app/b.yaml", "app", "out").OK()
	m.Run(Stock, "build", "out").Says("first")
}
