package build_test

import (
	"strings"
	"testing"

	. "github.com/kustomize-remote/kremote/internal/testkit"
	"github.com/kustomize-remote/kremote/internal/testkit/forge"
)

func TestEveryTransportMatchesStock(t *testing.T) {
	for name, options := range map[string]forge.Options{
		"http": {}, "https": {TLS: true}, "no filter": {NoFilter: true}, "no v2": {NoV2: true},
		"ssh": {SSH: true}, "ssh without v2": {SSH: true, NoV2: true}, "file": {},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := NewForge(t, options)
			repo := f.Repo("org/app")
			repo.Commit(forge.Files{"base/kustomization.yaml": Resources("a.yaml"), "base/a.yaml": ConfigMap("a", "first")})
			url := repo.URL()
			if options.SSH {
				url = repo.SSHURL()
			} else if name == "file" {
				url = "file://" + repo.Dir
			}
			m := NewMachine(t, f)
			m.Write(forge.Files{"kustomization.yaml": "buildMetadata: [originAnnotations]\n" +
				Resources(url+"//base?ref=main", f.SetFile("/files/b.yaml", forge.File{Content: ConfigMap("b", "file")}))})
			m.SameAsStock(".")
			m.Run(Kremote, "build", "-v").Says("revalidated", "render cache")
			repo.Commit(forge.Files{"base/a.yaml": ConfigMap("a", "second")})
			if got := m.SameAsStock(".").Stdout; !strings.Contains(got, "second") {
				t.Errorf("the moved branch does not show:\n%s", got)
			}
		})
	}
}
