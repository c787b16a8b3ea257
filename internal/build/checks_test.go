package build

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/kustomize/api/krusty"

	"github.com/kustomize-remote/kremote/fetcher"
	"github.com/kustomize-remote/kremote/internal/testkit"
	"github.com/kustomize-remote/kremote/internal/walk"
)

// BenchmarkChecks gives what the YAML checks add to a clean render, by doing it in turn with and without them.
// They run beside the render, so -cpu 1 shows their whole cost.
func BenchmarkChecks(b *testing.B) {
	corpus := testkit.ReadCorpus(b, testkit.CorpusDir(b))
	for _, target := range []string{"argo-cd/manifests/cluster-install", "kube-prometheus", "microservices-demo/kustomize"} {
		b.Run(target, func(b *testing.B) {
			repo, inner, _ := strings.Cut(target, "/")
			m := testkit.NewMachine(b)
			m.Write(corpus[repo])
			request := Request{Target: filepath.Join(m.Dir, inner), Options: krusty.MakeDefaultOptions()}
			timed := func(render func(*renderer) error) time.Duration {
				start, walker := time.Now(), &walk.Walker{Limits: fetcher.DefaultLimits()}
				if err := render(newRenderer(walker, walker.Walk(b.Context(), request.Target, walk.Base), request)); err != nil {
					b.Fatal(err)
				}
				return time.Since(start)
			}
			checked := func(r *renderer) error { return r.run(b.Context()).err }
			unchecked := func(r *renderer) error {
				defer giveHeadroom(r.graph)()
				_, err := r.renderRepairing(b.Context())
				return err
			}
			timed(checked) // It parses kustomize's schema, once for the process.
			var with, without time.Duration
			for b.Loop() {
				with += timed(checked)
				without += timed(unchecked)
			}
			b.ReportMetric(100*float64(with-without)/float64(without), "%-added")
		})
	}
}
