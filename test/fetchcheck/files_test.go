package fetchcheck_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	. "github.com/kustomize-remote/kremote/internal/testkit"
	"github.com/kustomize-remote/kremote/internal/testkit/forge"
)

const (
	tcp    = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: tcp}\ndata:\n  9000: web/app:80 # the port\n"
	secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  1: hunter2\n"
)

func read(t *testing.T, m *Machine, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(m.Dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestAllFindingsAtOnce(t *testing.T) {
	t.Parallel()
	f := NewForge(t, forge.Options{})
	repo := f.Repo("org/app")
	commit := repo.Commit(forge.Files{"kustomization.yaml": Resources("tcp.yaml"), "tcp.yaml": tcp})
	m := NewMachine(t, f)
	m.Write(forge.Files{
		"app/kustomization.yaml": Resources(repo.URL()+"?ref=main", "secret.yaml", "a,b.yaml", "anchors.yaml", "absent.yaml"),
		"app/secret.yaml":        secret,
		"app/a,b.yaml":           ConfigMap("b", "x") + "  value: 100%\n",
		"app/anchors.yaml":       "apiVersion: v1\nkind: A\nmetadata: {name: &n a}\na: &a {b: *n}\nb:\n  <<: *a\n",
	})
	t.Log(m.Run(Fetchcheck, "app").Fails(
		"app/kustomization.yaml:2:3: warning [unpinned]", "?ref="+commit,
		"tcp.yaml?ref="+commit+":5:3: warning [non-string-key]", "9000: web/app:80",
		"app/secret.yaml:5:3: warning [non-string-key]", "1: (hidden)", "Secret s",
		"app/a,b.yaml:7:3: error [duplicate-key]", "value: 100%",
		"app/anchors.yaml:4:11: warning [alias]", "app/anchors.yaml:6:3: warning [merge-key]",
		"app/kustomization.yaml:6:3: error [path-not-found]", "FAIL app: 2 errors, 5 warnings",
	).Hides("hunter2").Stdout)
	m.Run(Fetchcheck, "--json", "app").Fails().Hides("hunter2")
	m.With("GITHUB_WORKSPACE="+filepath.Dir(m.Dir)).Run(Fetchcheck, "--format", "github", "app").Fails(
		"::error file=work/app/a%2Cb.yaml,line=7,col=3,title=duplicate-key::the key", "(ConfigMap b)%0AMerge the two",
		"::warning file=work/app/kustomization.yaml,line=2,title=non-string-key::"+repo.URL(),
	).Hides("hunter2")
}

func TestStrictFailsOnWarnings(t *testing.T) {
	t.Parallel()
	m := NewMachine(t)
	m.Write(forge.Files{"tcp.yaml": tcp})
	m.Run(Fetchcheck, "tcp.yaml").Says("tcp.yaml:5:3: warning").OK()
	m.Run(Fetchcheck, "--strict", "--json", "tcp.yaml").Fails(`"ok":false`)
}

func TestAFolderWithNoKustomization(t *testing.T) {
	t.Parallel()
	m := NewMachine(t)
	m.Write(forge.Files{
		"apps/deep/tcp.yml":      tcp,
		"other-tool.yaml":        "on: push\n404: missing\n",
		"chart/Chart.yaml":       "name: c\n",
		"chart/templates/t.yaml": "{{ if }}\n: :\n",
		".git/broken.yaml":       ": :\n- a",
		"tsconfig.json":          "{ // a comment\n",
		// Neither of these builds, but a component is not meant to.
		"base/kustomization.yaml":    "patches: [{path: p.yaml}]\n",
		"base/p.yaml":                ConfigMap("a", "patched"),
		"part/kustomization.yaml":    "kind: Component\npatches: [{path: p.yaml}]\n",
		"part/p.yaml":                ConfigMap("a", "patched"),
		"overlay/kustomization.yaml": Resources("a.yaml"),
		"overlay/a.yaml":             ConfigMap("a", "x"),
		"overlay/unused.yaml":        ConfigMap("a", "x") + " b: c\n",
	})
	m.Run(Fetchcheck, ".").Fails("apps/deep/tcp.yml:5:3: warning", "base/p.yaml:1:1: error [build-failed]", "unused.yaml:7:2: warning",
		"1 error, 2 warnings", "1 built", "1 not built: a component")
	m.Write(forge.Files{"base": forge.Deleted, "apps/page.yaml": "<!DOCTYPE html><title>Sign in</title>", "empty/README": ""})
	m.Run(Fetchcheck, ".").Fails("apps/page.yaml:1:1: error [html-response]", "1 error, 2 warnings")
	m.Run(Fetchcheck, "empty").Fails("no YAML file")
	m.Run(Fetchcheck, "overlai").Fails("path-not-found", "overlay")
}

func TestAFileIsCheckedInTheRoleThatItsKustomizationGivesIt(t *testing.T) {
	t.Parallel()
	m := NewMachine(t)
	m.Write(forge.Files{
		"kustomization.yaml": Resources("sub/r.yaml") + "configMapGenerator: [{name: a, files: [sub/conf.yaml]}]\n",
		"sub/r.yaml":         "kind: ConfigMap\n", "sub/conf.yaml": "{{ template }}\n: :",
	})
	m.Run(Fetchcheck, "sub/r.yaml").Fails("no metadata.name")
	m.Run(Fetchcheck, "--strict", "sub/conf.yaml").OK()
	m.Run(Fetchcheck, "kustomization.yaml").Fails("sub/r.yaml:1:1")
}

func TestTheBuildHasTheLastWord(t *testing.T) {
	t.Parallel()
	m := NewMachine(t)
	m.Write(forge.Files{
		"kustomization.yaml": Resources("r.yaml") + "patches: [{path: p.yaml}]\n",
		"r.yaml":             ConfigMap("a", "x") + "limit: .inf\n", "p.yaml": ConfigMap("a", "x") + "limit: null\n",
	})
	m.SameAsStock(".")
	m.Run(Fetchcheck, ".").Says("r.yaml:7:8: warning").OK()
	m.Write(forge.Files{"r.yaml": ConfigMap("b", "x")})
	m.Run(Fetchcheck, ".").Fails("p.yaml:1:1: error [build-failed]")
	m.Run(Fetchcheck, "--no-build", ".").OK()
}

func TestFixChangesNothingButTheQuotes(t *testing.T) {
	t.Parallel()
	const manifest = "# 1: a comment\n---\napiVersion: v1\nkind:   ConfigMap\nmetadata: {name: NAME}\n\ndata:\n    «9000»: é # 2: b\n    text: |\n      3: c\n" +
		"more: {é: 1, «1.10»: [{«true»: 4}]}\n---\n{apiVersion: v1, kind: A, metadata: {name: NAME}, a: {«5»: 6}}"
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
			return encoded
		}
	}
	ending := func(end string) func(string) string {
		return func(text string) string { return strings.ReplaceAll(text, "\n", end) }
	}
	marked := forge.Files{}
	saves := map[string]func(string) string{
		"lf": ending("\n"), "crlf": ending("\r\n"), "cr": ending("\r"), "crcrlf": ending("\r\r\n"),
		"bom": func(text string) string { return "\ufeff" + text }, "le": utf16(unicode.LittleEndian), "be": utf16(unicode.BigEndian),
	}
	for name := range saves {
		marked[name+"/r.yaml"] = strings.ReplaceAll(manifest, "NAME", name)
		marked[name+"/kustomization.yaml"] = "resources: [r.yaml]\npatches:\n- target: {kind: A}\n  patch: |- # inline\n" +
			"      - op: add\n\n        path: /b\n        value: {«010»: a,\n          «no»: b}\n"
	}
	spell := func(name, quote string) string {
		return saves[filepath.Dir(name)](strings.NewReplacer("«", quote, "»", quote).Replace(marked[name]))
	}
	m := NewMachine(t)
	for name := range marked {
		m.Write(forge.Files{name: spell(name, "")})
	}
	m.Write(forge.Files{"lf/r.yaml": forge.Symlink("real.txt"), "lf/real.txt": spell("lf/r.yaml", "")})
	real := filepath.Join(m.Dir, "lf/real.txt")
	if err := os.Chmod(real, 0o466); err != nil {
		t.Fatal(err)
	}
	before := m.Run(Kremote, "build", "lf").OK()
	m.Run(Fetchcheck, "--fix", ".").Says("fixed crlf/r.yaml: quoted 4 keys", "fixed le/kustomization.yaml: quoted 2 keys").Hides("non-string-key").OK()
	for name := range marked {
		Equal(t, spell(name, `"`), read(t, m, name))
	}
	Equal(t, before, m.Run(Stock, "build", "lf").OK())
	info, _ := os.Lstat(real)
	link, _ := os.Readlink(filepath.Join(m.Dir, "lf/r.yaml"))
	if entries, _ := os.ReadDir(filepath.Dir(real)); info.Mode() != 0o466 || link != "real.txt" || len(entries) != 3 {
		t.Errorf("mode %v, link %q, files %v", info.Mode(), link, entries)
	}
	m.Run(Fetchcheck, "--fix", ".").Hides("fixed").OK()
}

func TestFixLeavesAloneWhatIsNotItsToChange(t *testing.T) {
	t.Parallel()
	f := NewForge(t, forge.Options{})
	repo := f.Repo("org/app")
	repo.Commit(forge.Files{"kustomization.yaml": Resources("tcp.yaml"), "tcp.yaml": tcp})
	m := NewMachine(t, f)
	untouched := forge.Files{
		".git/HEAD":                "",
		"a/kustomization.yaml":     Resources("tcp.yaml"),
		"a/tcp.yaml":               tcp,
		"b/kustomization.yaml":     "configMapGenerator: [{name: b, files: [../a/tcp.yaml, conf/conf.yaml]}]\n",
		"b/conf/conf.yaml":         "404: missing\n",
		"loose/tool.yaml":          "404: missing\n",
		"loose/broken.yaml":        tcp + "---\n: :\n- a\n",
		"remote/kustomization.yml": Resources(repo.URL() + "?ref=main"),
	}
	m.Write(untouched)
	m.Run(Fetchcheck, "--fix", "a").Says("A generator embeds this file").OK()
	m.Run(Fetchcheck, "--fix", "a/tcp.yaml", "b/conf/conf.yaml", "b/conf", "loose", "remote", ".", repo.URL()).Hides("fixed")
	leased := strings.TrimSpace(m.Run(Kremote, "path", repo.URL()+"?ref=main").OK())
	m.Run(Fetchcheck, "--fix", leased).Hides("fixed")
	for name, content := range untouched {
		Equal(t, content, read(t, m, name))
	}
	m.Run(Fetchcheck, "--strict", "remote").Fails("9000: web")
}

func TestEnvValuesThatKeepMoreThanPeopleExpect(t *testing.T) {
	t.Parallel()
	m := NewMachine(t)
	m.Write(forge.Files{
		"kustomization.yaml": "secretGenerator: [{name: s, envs: [e.env]}]\n",
		"e.env":              "# A='a' \r\nB=hunter2#b\r\nC=\"hunter2\"\r\nD=hunter2 # why\r\nE=hunter2 \r\n",
	})
	m.SameAsStock(".")
	m.Run(Fetchcheck, ".").Says("e.env:3:1: warning [env-value]", "e.env:4:1", "e.env:5:1", "3 warnings").Hides("hunter2").OK()
}
