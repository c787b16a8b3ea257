package paths_test

import (
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/api/konfig"

	. "github.com/kustomize-remote/kremote/internal/testkit"
)

// --offline keeps the kustomizations that name public URLs from following them.
func TestCorpus(t *testing.T) {
	for name, files := range ReadCorpus(t, CorpusDir(t)) {
		t.Run(name, func(t *testing.T) {
			m := NewMachine(t).With("KUSTOMIZE_REMOTE_OFFLINE=true")
			m.Write(files)
			compared := 0
			for _, file := range slices.Sorted(maps.Keys(files)) {
				if !slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(file)) {
					continue
				}
				source := m.Run(Kremote, "build", "./"+path.Dir(file))
				if source.Code != 0 {
					continue
				}
				compared++
				if leased := m.Run(Kremote, "path", "./"+path.Dir(file)); leased.Code != 0 {
					t.Errorf("%s: %s", file, leased.Stderr)
				} else if tree := m.Run(Stock, "build", strings.TrimSpace(leased.Stdout)); tree.Code != 0 || tree.Stdout != source.Stdout {
					t.Errorf("%s: the tree builds differently\n%s", file, tree.Stderr)
				}
			}
			t.Logf("%d kustomizations compared", compared)
		})
	}
}
