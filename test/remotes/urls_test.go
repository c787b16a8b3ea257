package remotes_test

import (
	"cmp"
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
	"github.com/kustomize-remote/kremote/urlparse"
)

func TestSpellingsThatStockTripsOn(t *testing.T) {
	s := newScene(t, forge.Options{SSH: true})
	for _, name := range []string{"grp/sub/app", "org/my.gitops", "org/proj/_git/app", "scm/prj/app"} {
		s.forge.Repo(name).Commit(base("content"))
	}
	older := s.repo.CommitTo("release/1.2", base("release"))
	s.repo.Tag("v1.0.0+b1", older)
	s.repo.CommitTo("release/1.2", forge.Files{"README": "newer"})
	for _, c := range []struct{ entry, value, portable string }{
		{"/org/app/tree/main/base", "content", "/org/app//base?ref=main"},
		{"/org/app/tree/release/1.2/base", "release", "/org/app//base?ref=release/1.2"},
		{"/org/app/src/branch/release/1.2/base", "release", "/org/app//base?ref=release/1.2"},
		{"/org/app/src/commit/" + older + "/base", "release", "/org/app//base?ref=" + older},
		{"/org/app/src/main/base/", "content", "/org/app//base?ref=main"},
		{"/org/app/blob/main/base/app.yaml#L2", "content", ""},
		{"/grp/sub/app/-/tree/main/base?ref_type=heads", "content", "/grp/sub/app//base?ref=main"},
		{"/grp/sub/app/base?ref=main", "content", "/grp/sub/app//base?ref=main"},
		{"/grp/sub/app/base", "content", "/grp/sub/app//base"},
		{"/org/proj/_git/app?path=/base&version=GBmain", "content", "/org/proj/_git/app/base?ref=main"},
		{"/projects/PRJ/repos/app/browse/base?at=main", "content", "/scm/prj/app.git//base?ref=main"},
		{"/org/my.gitops/base?ref=main", "content", "/org/my.gitops//base?ref=main"},
		{"/org/app//base?ref=v1.0.0+b1", "release", "/org/app//base?ref=v1.0.0%2Bb1"},
		{"/org/app?ref=main//base", "content", "/org/app//base?ref=main"},
		{"/org/app//base?ref=" + older[:8], "release", "/org/app//base?ref=" + older},
		{"/org/app//base/app.yaml?ref=main", "content", ""},
	} {
		result := s.use(s.forge.URL + c.entry).builds(c.value).Says("Notice")
		if c.portable != "" {
			result.Says(s.forge.URL + c.portable)
			Equal(t, s.use(s.forge.URL+c.portable).Run(Stock, "build").OK(), result.Stdout)
		}
	}
}

func TestFileOfARepositoryOverSSH(t *testing.T) {
	s := newScene(t, forge.Options{SSH: true})
	s.repo.Commit(forge.Files{"patches/p.yaml": ConfigMap("app", "patched")})
	s.Write(forge.Files{"kustomization.yaml": Resources(s.repo.SSHURL()+"//base/app.yaml?ref=main") +
		"patches:\n- path: " + s.repo.SSHURL() + "//patches/p.yaml?ref=main\n"})
	s.builds("patched")
	s.count(1, "ssh sessions", anyRequest)
}

func TestMissingSchemeAndALocalFolderOfThatName(t *testing.T) {
	s := newScene(t, forge.Options{TLS: true})
	name := strings.TrimPrefix(s.repo.URL(), "https://") + ".git/base"
	s.use(name).builds("content").Says("Notice")
	s.Write(forge.Files{name + "/kustomization.yaml": Resources("a.yaml"), name + "/a.yaml": ConfigMap("a", "local")})
	s.SameAsStock().Says("value: local")
}

func TestRefsMeanWhatTheyMeanToGit(t *testing.T) {
	for name, way := range everyWay {
		t.Run(name, func(t *testing.T) {
			s := way.scene(t)
			tagged := s.repo.CommitTo("tagged", base("tag"))
			s.repo.CommitTo("v1", base("branch"))
			s.repo.AnnotatedTag("v1", tagged)
			s.repo.Tag("v1.1", "main")
			s.repo.Git("update-ref", "refs/pull/7/head", "refs/heads/v1")
			for _, ref := range []string{"v1", "heads/v1", "pull/7/head", "@", strings.ToUpper(tagged), s.repo.Git("rev-parse", "refs/tags/v1")} {
				s.use(s.url + "//base?ref=" + ref).SameAsStock()
			}
			s.use(s.url+"//base?ref=v1.2").build().Fails("[ref-not-found]", "v1.1")
			s.use(s.url + "//base?ref=" + strings.Repeat("1", 40)).build().Fails("[ref-not-found]")
		})
	}
}

func TestEqualSpellingsShareTheCache(t *testing.T) {
	s := newScene(t, forge.Options{})
	s.use(s.entry()).builds("content")
	s.forge.TakeRequests()
	for _, entry := range []string{".git//base?ref=main", ".git/base", "/base?version=main", "//base/?ref=" + s.commit} {
		s.use("git::" + s.repo.URL() + entry).builds("content")
	}
	s.count(0, "fetches", isFetch)
}

// The parser's own tests compare it with kustomize's parser. This one compares it with what the real program hands to git.
func TestSplitIsWhatStockHandsToGit(t *testing.T) {
	s := newScene(t, forge.Options{})
	log := filepath.Join(t.TempDir(), "log")
	// The forge stands in as the proxy, so that stock's first GET goes nowhere else.
	s.forge.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusNotFound) })
	s = s.with("HTTP_PROXY="+s.forge.URL, "HTTPS_PROXY="+s.forge.URL).onPath("git", `echo "$@" >>`+log)
	random := rand.New(rand.NewPCG(1, 2))
	oneOf := func(words string) string {
		choices := strings.Split(words, "|")
		return choices[random.IntN(len(choices))]
	}
	for range rounds(25, 500) {
		text := oneOf("||git::") + oneOf("https://host.test/|http://u@host.test:81/|ssh://git@host.test:22/|git@host.test:|github.com/|git@github.com/|file:///") +
			oneOf("o/r|o/r.git|g/s/r.git|o/p/_git/r|o/my.gitops") + oneOf("/|//") + oneOf("a|a/b|a.git/b") +
			oneOf("|?ref=v1|?version=v2|?ref=a/b&submodules=false|?timeout=9&ref=a%2Bb|?submodules=0")
		_ = os.Remove(log)
		result := s.Run(Stock, "build", text)
		entry, err := urlparse.Parse(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		ours := entry.Readings[slices.IndexFunc(entry.Readings, func(r urlparse.Remote) bool { return r.Kind == urlparse.Git })]
		want := fmt.Sprintf("init\nremote add origin %s\nfetch --depth=1 %[1]s %s\ncheckout FETCH_HEAD\n", string(ours.Repo), cmp.Or(ours.Ref, "HEAD"))
		if !ours.SkipSubmodules {
			want += "submodule update --init --recursive\n"
		}
		Equal(t, string(check(os.ReadFile(log))), want)
		if ours.Path != "" {
			result.Says("/" + ours.Path + "'")
		}
	}
}
