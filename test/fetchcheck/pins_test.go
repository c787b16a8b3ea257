package fetchcheck_test

import (
	"strings"
	"testing"

	. "github.com/kustomize-remote/kremote/internal/testkit"
	"github.com/kustomize-remote/kremote/internal/testkit/forge"
)

func TestPinsOfEveryKind(t *testing.T) {
	t.Parallel()
	sources := NewSources(t, "one")
	m := sources.NewMachine()
	m.Write(forge.Files{"kustomization.yaml": sources.Kustomization()})
	check := func(want string, flags ...string) {
		t.Helper()
		Equal(t, want, codes(results(t, m.Run(Fetchcheck, append(flags, "--json", ".")...))[0]))
	}
	const portability = "not-portable not-portable"
	check(portability + strings.Repeat(" unpinned", 5))
	m.Run(Kremote, "lock").OK()
	check(portability)
	sources.Publish("two")
	check(portability + strings.Repeat(" pin-moved", 5))
	m.Run(Fetchcheck, ".").Says("kustomization.yaml:2:3: warning [pin-moved]", "kremote lock --update").OK()
	check(portability, "--offline")
	m.Run(Kremote, "lock", "--update").OK()
	check(portability)
}

func TestALockedRefThatIsGone(t *testing.T) {
	t.Parallel()
	f := NewForge(t, forge.Options{})
	repo := f.Repo("org/app")
	repo.Tag("v1", repo.Commit(base("one")))
	m := NewMachine(t, f)
	m.Write(forge.Files{"kustomization.yaml": Resources(repo.URL() + "//deploy/base?ref=v1")})
	m.Run(Kremote, "lock").OK()
	m.Run(Fetchcheck, "--strict", ".").OK()
	repo.Git("tag", "--delete", "v1")
	m.Run(Fetchcheck, "--strict", ".").Fails("pin-moved", "gone from the origin")
	f.Close()
	m.Run(Fetchcheck, ".").Says("warning [network] cannot tell").OK()
}

func TestArchivesAndArtifacts(t *testing.T) {
	t.Parallel()
	sources := NewSources(t, "one")
	m := sources.NewMachine()
	for kind, url := range map[string]string{"archive": sources.Archive, "oci": sources.OCI} {
		got := results(t, m.Run(Fetchcheck, "--json", url))[0]
		if string(got.Kind) != kind || !got.OK || len(got.SHA256) != 64 || got.Covered.Built != 1 || codes(got) != "not-portable unpinned" {
			t.Fatalf("%s: %+v", url, got)
		}
		_, pinned, _ := strings.Cut(got.Findings[1].Fix, "or write ")
		Equal(t, "not-portable", codes(results(t, m.Run(Fetchcheck, "--json", pinned))[0]))
		m.Run(Fetchcheck, strings.Replace(pinned, string(got.SHA256), strings.Repeat("0", 64), 1)).Fails("FAIL")
		t.Log(m.Run(Fetchcheck, url).Says("sha256", "fails: it cannot take "+kind).OK())
	}
}
