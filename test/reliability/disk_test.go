package reliability_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kustomize-remote/kremote/cache"
	. "github.com/kustomize-remote/kremote/internal/testkit"
	"github.com/kustomize-remote/kremote/internal/testkit/forge"
)

// largeSources has a file that passes through the cache's write buffer several times.
func largeSources(t *testing.T) (*Sources, *Machine) {
	t.Helper()
	s := NewSources(t, "first")
	s.SetFile("/files/a.yaml", forge.File{Content: strings.Repeat("# padding\n", 100_000) + ConfigMap("file", "first")})
	return s, s.NewMachine()
}

func TestFilesThatCannotGrow(t *testing.T) {
	t.Parallel()
	s, m := largeSources(t)
	for _, blocks := range []int{10, 40, 700} {
		m := m.With("KUSTOMIZE_REMOTE_CACHE_DIR=" + t.TempDir())
		limited := fmt.Sprintf(`ulimit -f %d && exec "$0" "$@"`, blocks)
		for range 2 {
			Equal(t, s.Output("first"), m.Exec(m.Command("sh", "-c", limited, m.Path(Kremote), "build")).OK())
		}
		m.Exec(m.Command("sh", "-c", limited, m.Path(Kremote), "fetch")).Fails("cannot keep")
		Equal(t, s.Output("first"), m.Run(Kremote, "build").OK())
		Equal(t, s.Output("first"), m.Run(Kremote, "build", "--offline").OK())
	}
}

// withMount runs a script, whose $0 is kremote, in a mount namespace of its own in which the cache folder is a tmpfs.
func withMount(t *testing.T, m *Machine, options, script string) Result {
	t.Helper()
	run := func(script string) Result {
		return m.Exec(m.Command("unshare", "--map-root-user", "--mount", "sh", "-ec",
			`mkdir -p "$1"; mount -t tmpfs -o "$2" tmpfs "$1"; `+script, m.Path(Kremote), m.CacheDir, options))
	}
	if _, err := os.Stat("/proc/self/ns/mnt"); err != nil {
		t.Skip("there are no mount namespaces here")
	}
	if probe := run("true"); probe.Code != 0 {
		t.Skipf("this user may not mount a tmpfs: %s", probe.Stderr)
	}
	return run(script)
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	s, m := largeSources(t)
	want := s.Output("first")
	for _, size := range []string{"size=4k", "size=40k", "size=300k", "size=1200k", "nr_inodes=6", "nr_inodes=20"} {
		Equal(t, want+want, withMount(t, m, size, `"$0" build; "$0" build`).OK())
	}
	Equal(t, want+want+want, withMount(t, m, "size=4m", `"$0" build; cat /dev/zero >"$1/rest" || true; "$0" build; "$0" build --no-render-cache`).OK())
	Equal(t, want+want, withMount(t, m, "size=4m", `"$0" build; mount -o remount,bind,ro "$1"; "$0" build --no-render-cache`).OK())
	Equal(t, want, withMount(t, m, "ro", `"$0" build`).OK())
}

func TestCacheWithoutWritePermission(t *testing.T) {
	t.Parallel()
	if os.Geteuid() == 0 {
		t.Skip("permissions do not stop root")
	}
	s := NewSources(t, "first")
	m := s.NewMachine()
	m.Run(Kremote, "build").OK()
	chmodFolders := func(mode fs.FileMode) {
		_ = filepath.WalkDir(m.CacheDir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				return os.Chmod(path, mode)
			}
			return os.Chmod(path, mode&^0o111)
		})
	}
	chmodFolders(0o500)
	defer chmodFolders(0o700)
	Equal(t, s.Output("first"), m.Run(Kremote, "build", "--offline").OK())
	s.Publish("second")
	Equal(t, s.Output("second"), m.Run(Kremote, "build").OK())
}

func TestUnusableCacheFolder(t *testing.T) {
	t.Parallel()
	s := NewSources(t, "first")
	m := s.NewMachine()
	const top = "cache/" + cache.FormatDir
	for _, obstacles := range []forge.Files{
		{"cache": "a file"}, {"cache": forge.Symlink("nowhere")}, {"cache": forge.Symlink("cache")}, {top: "a file"},
		{top + "/tmp": "a file"}, {top + "/index": "a file"}, {top + "/git": "", top + "/file": "", top + "/render": ""},
		{top + "/index/totals.db/x": "", top + "/index/totals.db.sum/x": ""},
	} {
		dir := t.TempDir()
		if err := obstacles.WriteBelow(dir); err != nil {
			t.Fatal(err)
		}
		Equal(t, s.Output("first"), m.Run(Kremote, "build", "--cache-dir", filepath.Join(dir, "cache")).OK())
	}
	Equal(t, s.Output("first"), m.With("HOME=", "KUSTOMIZE_REMOTE_CACHE_DIR=").Run(Kremote, "build").OK())
}
