package remotes_test

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/kustomize-remote/kremote/internal/testkit"
	"github.com/kustomize-remote/kremote/internal/testkit/forge"
)

// The logins of two teams. Their passwords are what must never show.
const (
	token      = "tok-Zq81xK4mPv7Lw2Nc9Rt5"
	login      = "deploy:" + token
	otherLogin = "other:tok-Hh30bY6sJd1Fg8Ue4Ai7"
)

// scene is a forge with the repository org/app, and a machine to build on.
type scene struct {
	*Machine
	t      *testing.T
	forge  *forge.Forge
	repo   *forge.Repo
	commit string
	// url is the repository's: over ssh if the forge has that.
	url string
}

func base(value string) forge.Files {
	return forge.Files{"base/kustomization.yaml": Resources("app.yaml"), "base/app.yaml": ConfigMap("app", value)}
}

func newScene(t *testing.T, options forge.Options) *scene {
	t.Helper()
	t.Parallel()
	f := NewForge(t, options)
	s := &scene{Machine: NewMachine(t, f), t: t, forge: f, repo: f.Repo("org/app")}
	s.commit, s.url = s.repo.Commit(base("content")), s.repo.URL()
	if options.SSH {
		s.url = s.repo.SSHURL()
	}
	return s
}

// way is a kind of server, and whether the user's settings leave it to the git program.
type way struct {
	forge.Options
	throughGit bool
}

var everyWay = map[string]way{
	"http": {}, "filters off": {Options: forge.Options{NoFilter: true}}, "no v2": {Options: forge.Options{NoV2: true}},
	"ssh": {Options: forge.Options{SSH: true}}, "ssh without v2": {Options: forge.Options{SSH: true, NoV2: true}},
	"through git": {Options: forge.Options{NoV2: true}, throughGit: true},
}

func (w way) scene(t *testing.T) *scene {
	t.Helper()
	s := newScene(t, w.Options)
	if w.throughGit {
		return s.config("http.followRedirects", "true")
	}
	return s
}

func (s *scene) with(variables ...string) *scene {
	changed := *s
	changed.Machine = s.With(variables...)
	return &changed
}

// elsewhere is another user of the same cache and working folder.
func (s *scene) elsewhere() *scene { return s.with("HOME=" + s.t.TempDir()) }

// cold is the same user with an empty cache.
func (s *scene) cold() *scene { return s.with("KUSTOMIZE_REMOTE_CACHE_DIR=" + s.t.TempDir()) }

func (s *scene) entry() string { return s.repo.URL() + "//base?ref=main" }

func (s *scene) use(entries ...string) *scene {
	s.Write(forge.Files{"kustomization.yaml": Resources(entries...)})
	return s
}

func generator(file string) string {
	return "configMapGenerator:\n- name: data\n  files:\n  - " + file + "\n"
}

func (s *scene) useAsData(file string) *scene {
	s.Write(forge.Files{"kustomization.yaml": generator(file)})
	return s
}

func (s *scene) build(flags ...string) Result {
	s.t.Helper()
	result := s.Run(Kremote, append([]string{"build"}, flags...)...)
	if result.Code != 0 && testing.Verbose() {
		s.t.Log(result.Stderr)
	}
	return result.Hides(token, "MalformedYAMLError", "evalsymlink")
}

// builds requires that the output has a ConfigMap with the value.
func (s *scene) builds(value string, flags ...string) Result {
	s.t.Helper()
	result := s.build(flags...)
	result.OK()
	return result.Says("value: " + value)
}

// script writes a shell program, and returns its path.
func (s *scene) script(name, body string) string {
	s.t.Helper()
	dir := s.t.TempDir()
	if err := (forge.Files{name: forge.Executable("#!/bin/sh\n" + body + "\n")}).WriteBelow(dir); err != nil {
		s.t.Fatal(err)
	}
	return filepath.Join(dir, name)
}

func (s *scene) onPath(name, body string) *scene {
	s.t.Helper()
	return s.with("PATH=" + filepath.Dir(s.script(name, body)) + string(os.PathListSeparator) + os.Getenv("PATH"))
}

// askpass answers for any host, as Argo CD's does.
func (s *scene) askpass(login string) *scene {
	s.t.Helper()
	user, password, _ := strings.Cut(login, ":")
	return s.with("GIT_ASKPASS=" + s.script("askpass", `case "$1" in Username*) echo `+user+`;; *) echo `+password+`;; esac`))
}

// home is the same machine with a home folder that has these files.
func (s *scene) home(files forge.Files) *scene {
	s.t.Helper()
	dir := s.t.TempDir()
	if err := files.WriteBelow(dir); err != nil {
		s.t.Fatal(err)
	}
	return s.with("HOME=" + dir)
}

func netrc(login string) string {
	return "machine 127.0.0.1 login " + strings.Replace(login, ":", " password ", 1) + "\n"
}

func (s *scene) netrc(login string) *scene { return s.home(forge.Files{".netrc": netrc(login)}) }

// config is the same machine with pairs of git's keys and values.
func (s *scene) config(pairs ...string) *scene {
	variables := []string{fmt.Sprint("GIT_CONFIG_COUNT=", len(pairs)/2)}
	for i := range len(pairs) / 2 {
		variables = append(variables, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, pairs[2*i]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, pairs[2*i+1]))
	}
	return s.with(variables...)
}

func withLogin(url, login string) string { return strings.Replace(url, "://", "://"+login+"@", 1) }

func basic(login string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(login)) }

// serve answers one path of the forge, and returns its URL.
func (s *scene) serve(path string, handler http.HandlerFunc) string {
	s.forge.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path == path {
			next = handler
		}
		next.ServeHTTP(w, r)
	})
	return s.forge.URL + path
}

func (s *scene) file(name, content string) string {
	return s.forge.SetFile("/files/"+name, forge.File{Content: content})
}

// count takes the forge's requests, and requires that so many of them pass the test.
func (s *scene) count(want int, what string, test func(forge.Request) bool) {
	s.t.Helper()
	requests := s.forge.TakeRequests()
	if got := len(slices.DeleteFunc(slices.Clone(requests), func(r forge.Request) bool { return !test(r) })); got != want {
		s.t.Errorf("%d %s, want %d: %v", got, what, want, requests)
	}
}

func anyRequest(forge.Request) bool { return true }

func isFetch(r forge.Request) bool { return r.Command == "fetch" }

func hasCredential(r forge.Request) bool { return r.Authorization != "" }

// noise is text that does not compress.
func noise(seed uint64, size int) string {
	random := make([]byte, size/2)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(random)
	return hex.EncodeToString(random)
}

func check[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rounds picks the size of a test.
func rounds(quick, long int) int {
	if os.Getenv("KREMOTE_TEST_LONG") != "" {
		return long
	}
	return quick
}
