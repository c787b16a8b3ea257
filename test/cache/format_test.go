package cache_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/kustomize-remote/kremote/cache"
	"github.com/kustomize-remote/kremote/internal/lockfile"
	. "github.com/kustomize-remote/kremote/internal/testkit"
	"github.com/kustomize-remote/kremote/internal/testkit/forge"
)

// The fixtures are what a release wrote. Every later one must open them, so none is ever written again.
func fixture(name string) string { return filepath.Join(Root(), "testdata", "formats", name) }

func TestFormatOneStillOpens(t *testing.T) {
	t.Parallel()
	m := NewMachine(t).With("KUSTOMIZE_REMOTE_OFFLINE=true")
	if err := errors.Join(os.CopyFS(m.CacheDir, os.DirFS(fixture("v1/cache"))), os.CopyFS(m.Dir, os.DirFS(fixture("v1/work")))); err != nil {
		t.Fatal(err)
	}
	m.Run(Kremote, "cache", "verify").Says("no damage").OK()
	m.Run(Kremote, "cache", "ls").Says("/org/app (main)")
	var sources Sources
	Equal(t, sources.Output("first"), m.Run(Kremote, "build").OK())
	m.Run(Kremote, "lock").Says("up to date, 5 remotes").OK()
	m.Run(Kremote, "vendor", ".", "vendored").OK()

	// With no lock, the index says where each ref last was.
	m.Write(forge.Files{lockfile.Name: forge.Deleted})
	Equal(t, sources.Output("second"), m.Run(Kremote, "build").OK())
}

// KREMOTE_TEST_WRITE_FIXTURE=v2 go test ./test/cache -run WriteFixture
func TestWriteFixture(t *testing.T) {
	name := os.Getenv("KREMOTE_TEST_WRITE_FIXTURE")
	if name == "" {
		t.Skip("only a new format needs this")
	}
	s := NewSources(t, "first")
	s.Nested.Restrict("ci:secret")
	m := s.NewMachine()
	if err := (forge.Files{".netrc": "machine 127.0.0.1 login ci password secret\n"}).WriteBelow(m.Home); err != nil {
		t.Fatal(err)
	}
	m.Run(Kremote, "lock").OK()
	m.Run(Kremote, "build").OK()
	m.Run(Kremote, "vendor", ".", "vendored").OK()
	s.Publish("second")
	m.Run(Kremote, "fetch", s.Git, s.File, s.Archive, s.OCI).OK()
	if err := errors.Join(os.Remove(filepath.Join(m.CacheDir, cache.FormatDir, "tmp")),
		os.CopyFS(fixture(name+"/cache"), os.DirFS(m.CacheDir)), os.CopyFS(fixture(name+"/work"), os.DirFS(m.Dir))); err != nil {
		t.Fatal(err)
	}
}
