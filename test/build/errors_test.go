package build_test

import (
	"testing"

	. "github.com/kustomize-remote/kremote/internal/testkit"
	"github.com/kustomize-remote/kremote/internal/testkit/forge"
)

func TestKustomizesOwnErrorsGetAPlaceAndAFix(t *testing.T) {
	t.Parallel()
	f := NewForge(t, forge.Options{})
	repo, _ := app(f, "app", "x")
	m := NewMachine(t, f)
	m.Write(forge.Files{"twin.yaml": ConfigMap("app", "y"), "other.yaml": ConfigMap("other", "y")})
	for rest, says := range map[string][]string{
		"- twin.yaml\n":                                        {"twin.yaml:1:1", "the other is at " + repo.URL() + "//base/a.yaml", "Include it once"},
		"patches: [{path: other.yaml}]\n":                      {"other.yaml:1:1", "exactly one resource"},
		"namespace: a,b\nnamePrefix: c\n":                      {"kustomization.yaml:3:1", "comma"},
		"configMapGenerator:\n- {name: c, literals: [bare]}\n": {"kustomization.yaml:4:", "KEY=VALUE"},
	} {
		m.Write(forge.Files{"kustomization.yaml": Resources(repo.URL()+"//base") + rest})
		if m.Run(Stock, "build").Code == 0 {
			t.Errorf("stock builds %q", rest)
		}
		m.Run(Kremote, "build").Fails(says...).Says("[build-failed]").Hides(m.Temp)
	}
}
