// Package daemon_test runs the real daemon and its clients against forges on loopback.
package daemon_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	. "github.com/kustomize-remote/kremote/internal/testkit"
	"github.com/kustomize-remote/kremote/internal/testkit/forge"
)

const required = "KUSTOMIZE_REMOTE_REQUIRE_PROXY=true"

// base is a repository whose folder "base" builds to one ConfigMap.
func base(value string) forge.Files {
	return forge.Files{"base/kustomization.yaml": Resources("a.yaml"), "base/a.yaml": ConfigMap("a", value)}
}

// runner is a machine with an empty cache and a kustomization of the entries.
func runner(t *testing.T, f *forge.Forge, entries ...string) *Machine {
	t.Helper()
	m := NewMachine(t, f)
	m.Write(forge.Files{"kustomization.yaml": Resources(entries...)})
	return m
}

func count(requests []forge.Request, command string) int {
	return len(slices.DeleteFunc(slices.Clone(requests), func(r forge.Request) bool { return r.Command != command }))
}

// socketPath is short, as a socket's must be.
func socketPath(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "socket")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return filepath.Join(dir, "kremote.sock")
}

func TestBuildsMatchStockOverEveryKindOfAddress(t *testing.T) {
	t.Parallel()
	cert, key := SelfSigned(t)
	for name, flags := range map[string][]string{
		"http": nil, "unix": {"--listen=unix://" + socketPath(t)}, "https": {"--tls-cert", cert, "--tls-key", key},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := NewForge(t, forge.Options{TLS: true})
			repo := f.Repo("org/app")
			repo.Commit(base("first"))
			d := NewMachine(t, f).StartDaemon(flags...)
			m := runner(t, f, repo.URL()+"//base?ref=main", f.SetFile("/b.yaml", forge.File{Content: ConfigMap("b", "one")})).
				With(d.Env(), required, "KUSTOMIZE_REMOTE_PROXY_CA="+cert)
			Equal(t, "", m.SameAsStock(".").Stderr)
			repo.Commit(base("second"))
			f.SetFile("/b.yaml", forge.File{Content: ConfigMap("b", "two")})
			m.SameAsStock(".").Says("second", "two")
			m.Run(Kremote, "status").Says("ready", repo.URL(), "main", "/b.yaml").OK()
			d.Stop()
			m.Run(Kremote, "status").Fails("proxy-unavailable", d.URL)
		})
	}
}
