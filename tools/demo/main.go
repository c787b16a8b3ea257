// Command demo shows the main job with no public host. It starts a git host on
// loopback and the daemon, and builds a kustomization with remote bases: with stock
// kustomize, then cold and warm with kremote. It fails if any output differs.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kustomize-remote/kremote/internal/testkit"
	"github.com/kustomize-remote/kremote/internal/testkit/forge"
)

func main() {
	binary := flag.String("kremote", "", "the kremote `binary` to show (default: build this checkout's)")
	flag.Parse()
	testkit.RunScript(func(t testing.TB) {
		t.Helper()
		if *binary != "" {
			absolute, _ := filepath.Abs(*binary)
			testkit.Kremote.Use(absolute)
		}
		show(t)
	})
}

func show(t testing.TB) {
	t.Helper()
	fmt.Println("Building kremote and stock kustomize, and starting a git host 50 ms away, and the daemon...")
	host := testkit.NewForge(t, forge.Options{TLS: true, Link: forge.Link{RoundTrip: 50 * time.Millisecond}})
	platform := host.Repo("example/platform")
	var bases []string
	for _, name := range []string{"ingress", "logging", "metrics", "policies", "storage", "tracing"} {
		platform.Commit(forge.Files{name + "/kustomization.yaml": testkit.Resources("settings.yaml"), name + "/settings.yaml": testkit.ConfigMap(name, "v1")})
		bases = append(bases, platform.URL()+"//"+name+"?ref=main")
	}
	m := testkit.NewMachine(t, host)
	m.Path(testkit.Stock)
	daemon := testkit.NewMachine(t, host).StartDaemon()
	m = m.With(daemon.Env(), "KUSTOMIZE_REMOTE_REQUIRE_PROXY=true")
	kustomization := testkit.Resources(bases...) + "namespace: prod\n"
	m.Write(forge.Files{"kustomization.yaml": kustomization})
	fmt.Printf("\n$ cat kustomization.yaml\n%s$ export %s\n", kustomization, daemon.Env())

	want, stock := timed(m, testkit.Stock, "kustomize build", "stock kustomize")
	compare := func(comment string) {
		got, ours := timed(m, testkit.Kremote, "kremote build -v", comment)
		testkit.Equal(t, want, got)
		fmt.Printf("the same %d bytes, %.0f times as fast\n", len(got), stock.Seconds()/ours.Seconds())
	}
	compare("cold")
	compare("warm")
	if err := os.RemoveAll(m.CacheDir); err != nil {
		t.Fatal(err)
	}
	compare("a new CI runner: an empty disk, a warm daemon")
	platform.Commit(forge.Files{"logging/settings.yaml": testkit.ConfigMap("logging", "v2")})
	want = m.Run(testkit.Stock, "build").Says("v2").OK()
	compare("main has moved")

	m.Write(forge.Files{"kustomization.yaml": testkit.Resources(platform.URL() + "//loging?ref=main")})
	fmt.Printf("\n$ kremote build   # after a typo\n%s", m.Run(testkit.Kremote, "build").Fails("path-not-found").Stderr)
}

func timed(m *testkit.Machine, program testkit.Program, line, comment string) (string, time.Duration) {
	fmt.Printf("\n$ %s   # %s\n", line, comment)
	start := time.Now()
	result := m.Run(program, strings.Fields(line)[1:]...)
	elapsed := time.Since(start)
	output := result.OK()
	fmt.Printf("%stook %s\n", result.Stderr, elapsed.Round(time.Millisecond))
	return output, elapsed
}
