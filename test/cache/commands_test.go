package cache_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kustomize-remote/kremote/cache"
	. "github.com/kustomize-remote/kremote/internal/testkit"
	"github.com/kustomize-remote/kremote/internal/testkit/forge"
)

type listing struct {
	Size    int64
	Entries []struct {
		Kind, ID, Origin string
		Refs             []string
		Leased           bool
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err, text)
	}
	return value
}

func list(t *testing.T, m *Machine, args ...string) listing {
	t.Helper()
	return decode[listing](t, m.Run(Kremote, append([]string{"cache", "ls", "--json"}, args...)...).OK())
}

func TestListAndRemove(t *testing.T) {
	t.Parallel()
	s := NewSources(t, "first")
	m := s.NewMachine()
	Equal(t, m.CacheDir+"\n", m.Run(Kremote, "cache", "dir").OK())
	Equal(t, m.CacheDir, decode[map[string]string](t, m.Run(Kremote, "cache", "dir", "--json").OK())["dir"])
	m.Run(Kremote, "cache", "ls").Says("0 entries")
	m.Run(Kremote, "cache", "prune").Says("removed 0 entries")
	if _, err := os.Stat(m.CacheDir); err == nil {
		t.Error("looking at no cache made one")
	}

	m.Run(Kremote, "build").OK()
	leased := strings.TrimSpace(m.Run(Kremote, "path", ".").OK())
	commit := s.App.Git("rev-parse", "main")
	m.Run(Kremote, "cache", "ls").Says("git ", "lfs ", "oci ", "file ", "render ", "(leased)", commit[:12], s.App.URL()+" (main)")
	Equal(t, fmt.Sprintf("[{git %s %s [main] false}]", commit, s.App.URL()), fmt.Sprint(list(t, m, commit[:7]).Entries))

	m.Run(Kremote, "cache", "rm", s.URL+"/org/absent").Fails("nothing of")
	if code := m.Run(Kremote, "cache", "rm").Code; code != 2 {
		t.Errorf("rm with no argument exits with %d", code)
	}
	m.Run(Kremote, "cache", "rm", s.Nested.URL()+".git", s.Archive).Says("removed 2 entries")
	m.Run(Kremote, "build", "--offline").Fails(s.Nested.URL(), s.Archive).Hides(s.File, s.OCI)
	m.Run(Kremote, "cache", "rm", "--all").Says("kept 1 entry")
	Equal(t, s.Output("first"), m.Run(Stock, "build", leased).OK())
	m.Run(Kremote, "cache", "rm", "--all", "--end-leases").Says("removed 1 entry").Hides("kept")
	m.Run(Kremote, "cache", "ls").Says("0 entries")
}

func TestOnlyOurOwnFilesAreDeleted(t *testing.T) {
	t.Parallel()
	m := NewSources(t, "first").NewMachine()
	entryLike := cache.FormatDir + "/git/" + strings.Repeat("a", 32) + "-" + strings.Repeat("b", 40)
	theirs := forge.Files{"notes.txt": "", "git/x": "", "tmp/process-1/x": "", "index/0.db": "", entryLike: forge.Symlink("../../git")}
	for _, name := range []string{"notes.txt", "git/mine/x", "tmp/mine/x", "index/mine.db"} {
		theirs[cache.FormatDir+"/"+name] = ""
	}
	if err := theirs.WriteBelow(m.CacheDir); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{{"build", "--max-size=1"}, {"build"}, {"cache", "verify"}, {"cache", "prune", "--max-size=0"}, {"build"}, {"cache", "rm", "--all"}} {
		m.Run(Kremote, args...).OK()
	}
	for name := range theirs {
		if _, err := os.Stat(filepath.Join(m.CacheDir, name)); err != nil {
			t.Error(err)
		}
	}
}

func TestBuildsEvictTheLeastRecentlyUsed(t *testing.T) {
	t.Parallel()
	f := NewForge(t, forge.Options{})
	const limit = 1_000_000
	m := NewMachine(t).With(fmt.Sprint("KUSTOMIZE_REMOTE_MAX_SIZE=", limit), "KUSTOMIZE_REMOTE_NO_RENDER_CACHE=true")
	url := func(i int) string {
		return f.SetFile(fmt.Sprintf("/%d.yaml", i), forge.File{Content: ConfigMap(fmt.Sprint("c", i), "x") + strings.Repeat("# padding\n", 20_000)})
	}
	for i := 1; i <= 10; i++ {
		m.Write(forge.Files{"kustomization.yaml": Resources(url(0), url(i))})
		m.Run(Kremote, "build").OK()
		if size := list(t, m).Size; size > limit {
			t.Fatalf("after %d builds the cache has %d bytes", i, size)
		}
	}
	for i, want := range map[int]int{0: 1, 1: 0, 5: 0, 9: 1, 10: 1} {
		if got := len(list(t, m, url(i)).Entries); got != want {
			t.Errorf("file %d has %d entries, want %d", i, got, want)
		}
	}
	m.Run(Kremote, "build", "--max-size=1").OK()
	m.Run(Kremote, "cache", "ls").Says("0 entries")
}

func TestPruneByAge(t *testing.T) {
	t.Parallel()
	m := NewSources(t, "first").NewMachine()
	m.Run(Kremote, "build").OK()
	commits, _ := filepath.Glob(filepath.Join(m.CacheDir, cache.FormatDir, "git", "*"))
	abandoned := filepath.Join(m.CacheDir, cache.FormatDir, "tmp", "process-123")
	if err := (forge.Files{"new-1": "half a pack"}).WriteBelow(abandoned); err != nil {
		t.Fatal(err)
	}
	for _, dir := range append(commits, abandoned) {
		if err := os.Chtimes(dir, time.Time{}, time.Now().Add(-48*time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	removed := decode[map[string]listing](t, m.Run(Kremote, "cache", "prune", "--older-than=24h", "--json").OK())["removed"]
	var kinds []string
	for _, entry := range removed.Entries {
		kinds = append(kinds, entry.Kind)
	}
	if _, err := os.Stat(abandoned); err == nil || !slices.Equal(kinds, []string{"git", "git"}) {
		t.Errorf("removed %v, and the abandoned folder: %v", kinds, err)
	}
}
