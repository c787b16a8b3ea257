package remotes_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kustomize-remote/kremote/cache"
	. "github.com/kustomize-remote/kremote/internal/testkit"
	"github.com/kustomize-remote/kremote/internal/testkit/forge"
)

// Each case fills one shared cache as the team that may read, and then builds as those who may not.
func TestCacheGrantsNoAccess(t *testing.T) {
	type as func(login string) *scene
	private := func(s *scene) (as, func()) {
		s.repo.Restrict(login)
		return s.askpass, func() { s.repo.Restrict() }
	}
	overSSH := func(s *scene) (as, func()) {
		_, revoke := private(s)
		return func(login string) *scene { return s.with("GIT_SSH_COMMAND=" + s.forge.SSHCommand(login)) }, revoke
	}
	// inner is private, and reached through the public org/app.
	inner := func(s *scene, files func(inner *forge.Repo) forge.Files) (as, func()) {
		repo := s.forge.Repo("org/inner")
		repo.Restrict(login)
		s.use(s.repo.URL() + "//base?ref=" + s.repo.Commit(files(repo)))
		return s.askpass, func() { repo.Restrict() }
	}
	file := func(s *scene, name, content, suffix string) (as, func()) {
		s.use(s.forge.SetFile("/files/"+name, forge.File{Content: content, Login: login}) + suffix)
		return s.netrc, func() { s.forge.SetFile("/files/"+name, forge.File{Content: content, Login: "nobody:"}) }
	}
	manifest := ConfigMap("app", "content")
	byCommit := func(s *scene) (as, func()) { return private(s.use(s.repo.URL() + "//base?ref=" + s.commit)) }
	sshByCommit := func(s *scene) (as, func()) { return overSSH(s.use(s.repo.SSHURL() + "//base?ref=" + s.commit)) }
	for name, c := range map[string]struct {
		options forge.Options
		arrange func(s *scene) (as, func())
	}{
		"branch":                {arrange: func(s *scene) (as, func()) { return private(s.use(s.entry())) }},
		"commit":                {arrange: byCommit},
		"commit without v2":     {forge.Options{NoV2: true}, byCommit},
		"commit through git":    {arrange: func(s *scene) (as, func()) { return byCommit(s.config("http.followRedirects", "true")) }},
		"ssh branch":            {forge.Options{SSH: true}, func(s *scene) (as, func()) { return overSSH(s.use(s.repo.SSHURL() + "//base")) }},
		"ssh commit":            {forge.Options{SSH: true}, sshByCommit},
		"ssh commit without v2": {forge.Options{SSH: true, NoV2: true}, sshByCommit},
		"header": {arrange: func(s *scene) (as, func()) {
			_, revoke := byCommit(s)
			return func(login string) *scene { return s.config("http.extraHeader", "Authorization: "+basic(login)) }, revoke
		}},
		"once public": {arrange: func(s *scene) (as, func()) {
			commit := s.repo.Commit(forge.Files{"open/kustomization.yaml": generator("a.txt"), "open/a.txt": "open",
				"base/app.yaml": manifest + "# " + noise(1, 1<<20)})
			s.use(s.repo.URL() + "//open?ref=" + commit).build().OK()
			return private(s.use(s.repo.URL() + "//base?ref=" + commit))
		}},
		"open refs and a guarded fetch": {arrange: func(s *scene) (as, func()) {
			var revoked atomic.Bool
			s.use(s.entry()).forge.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if asksForPack(r) && (r.Header.Get("Authorization") != basic(login) || revoked.Load()) {
					w.WriteHeader(http.StatusUnauthorized)
					return
				}
				next.ServeHTTP(w, r)
			})
			return s.askpass, func() { revoked.Store(true) }
		}},
		"file":             {arrange: func(s *scene) (as, func()) { return file(s, "a.yaml", manifest, "") }},
		"file by checksum": {arrange: func(s *scene) (as, func()) { return file(s, "a.yaml", manifest, checksum(manifest)) }},
		"archive by checksum": {arrange: func(s *scene) (as, func()) {
			packed := Tar(base("content"))
			return file(s, "a.tar", packed, "//base"+checksum(packed))
		}},
		"submodule": {arrange: func(s *scene) (as, func()) {
			return inner(s, func(inner *forge.Repo) forge.Files {
				return forge.Files{".gitmodules": submodule("lib", "../inner"), "lib": forge.Submodule(inner.Commit(base("content"))),
					"base/kustomization.yaml": Resources("../lib/base")}
			})
		}},
		"LFS": {arrange: func(s *scene) (as, func()) {
			return inner(s, func(inner *forge.Repo) forge.Files {
				return forge.Files{".lfsconfig": "[lfs]\nurl = " + inner.URL() + ".git/info/lfs\n", "base/app.yaml": inner.LFS(manifest)}
			})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, c.options)
			as, revoke := c.arrange(s)
			requireNoAccessThroughCache(as(login), []*scene{s, as(otherLogin)}, revoke)
		})
	}
}

func requireNoAccessThroughCache(owner *scene, others []*scene, revoke func()) {
	owner.t.Helper()
	denied := func(s *scene) {
		owner.t.Helper()
		for _, flag := range []string{"-v", "--no-render-cache", "--max-age=1h", "--stale-if-error=1h"} {
			owner.builds("content")
			s.build(flag).Fails().Hides("value: content")
		}
	}
	for _, other := range others {
		denied(other)
	}
	owner.builds("content")
	revoke()
	owner.build().Fails().Hides("value: content")
}

func TestContentIsNotServedThroughAnotherRepository(t *testing.T) {
	s := newScene(t, forge.Options{})
	secret := ConfigMap("app", "secret")
	commit := s.repo.Commit(forge.Files{"base/app.yaml": s.repo.LFS(secret)})
	s.repo.Restrict(login)
	s.use(s.entry()).askpass(login).builds("secret")

	own := s.forge.Repo("other/own")
	own.Restrict(otherLogin)
	own.Commit(forge.Files{
		"pointer/kustomization.yaml": Resources("a.yaml"), "pointer/a.yaml": forge.Pointer(secret),
		".gitmodules": submodule("lib", "../own"), "lib": forge.Submodule(commit),
	})
	s = s.askpass(otherLogin)
	s.use(own.URL() + "//base?ref=" + commit).build().Fails("[ref-not-found]")
	s.use(own.URL() + "//lib/base").build().Fails("[ref-not-found]")
	s.use(own.URL() + "//pointer").build().Fails("[lfs-pointer]")
	s.use("file://" + cache.Open(s.CacheDir, 1<<30).Root() + "//base").build().Fails("[not-allowed]")
}

// Argo CD gives each repository its own proxy, behind which a server could let anyone in.
func TestProxyCannotVouchForACaller(t *testing.T) {
	s := newScene(t, forge.Options{SSH: true})
	s.repo.Restrict(login)
	s.use(s.url + "//base?ref=" + s.commit).with("GIT_SSH_COMMAND=" + s.forge.SSHCommand(login)).builds("content")
	lenient := s.script("ssh", "exec git upload-pack "+s.forge.Repo("other/own").Dir)
	s.with("GIT_SSH_COMMAND=" + lenient + " -o ProxyCommand='connect-proxy -S proxy:1080 -5 %h %p'").build().Fails("[ref-not-found]")
}

func TestOneURLGivesEachCallerTheirOwnFile(t *testing.T) {
	s := newScene(t, forge.Options{})
	s.use(s.serve("/files/a.yaml", func(w http.ResponseWriter, r *http.Request) {
		user, _, ok := r.BasicAuth()
		if !ok {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("ETag", `"the-same-for-all"`)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(ConfigMap("a", user)))
	}))
	for range 2 {
		s.netrc(login).builds("deploy")
		s.netrc(otherLogin).builds("other")
	}
}

func TestPublicCommitNeedsNoRequest(t *testing.T) {
	s := newScene(t, forge.Options{})
	s.use(s.repo.URL() + "//base?ref=" + s.commit).builds("content")
	s.forge.TakeRequests()
	s.elsewhere().builds("content", "--no-render-cache")
	s.count(0, "requests", anyRequest)
}
