package build_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	. "github.com/kustomize-remote/kremote/internal/testkit"
	"github.com/kustomize-remote/kremote/internal/testkit/forge"
)

// Scripts have kremote and stock on PATH, and at $APP a repository whose folder base has a ConfigMap named app.
func TestScripts(t *testing.T) {
	t.Parallel()
	f := NewForge(t, forge.Options{})
	repo, _ := app(f, "app", "remote")
	m := NewMachine(t, f)
	m.Write(forge.Files{"kremote": forge.Symlink(m.Path(Kremote)), "stock": forge.Symlink(m.Path(Stock))})
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			for _, pair := range CleanEnv(filepath.Join(env.WorkDir, "home")) {
				name, value, _ := strings.Cut(pair, "=")
				env.Setenv(name, value)
			}
			env.Setenv("PATH", m.Dir+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("APP", repo.URL())
			return nil
		},
	})
}
