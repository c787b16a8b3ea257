package remotes_test

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/kustomize-remote/kremote/internal/testkit"
	"github.com/kustomize-remote/kremote/internal/testkit/forge"
)

func TestEveryWayToAuthenticate(t *testing.T) {
	const longName = "a-rather-long-account-name"
	helper := `!f() { test "$1" = get && echo username=deploy && echo password=` + token + `; }; f`
	for name, arrange := range map[string]func(s *scene) *scene{
		"helper":        func(s *scene) *scene { return s.config("credential.helper", helper) },
		"helper by URL": func(s *scene) *scene { return s.config("credential."+s.forge.URL+".helper", helper) },
		"store by path": func(s *scene) *scene {
			stored := withLogin(s.forge.URL, otherLogin) + "/org/other\n" + withLogin(s.repo.URL(), login) + "\n"
			return s.home(forge.Files{".git-credentials": stored}).config("credential.helper", "store", "credential.useHttpPath", "true")
		},
		"include by remote": func(s *scene) *scene {
			return s.home(forge.Files{
				".gitconfig": `[includeIf "hasconfig:remote.*.url:` + s.forge.URL + `/org/**"]` + "\npath = work\n",
				"work":       "[http]\nextraHeader = Authorization: " + basic(login) + "\n",
			})
		},
		"askpass": func(s *scene) *scene { return s.askpass(login) },
		"netrc":   func(s *scene) *scene { return s.netrc(login) },
		"netrc with CRLF and comments": func(s *scene) *scene {
			return s.home(forge.Files{".netrc": "# work\r\nmachine other.test\r\n login a\r\n password b\r\n\r\nmachine 127.0.0.1\r\n login deploy\r\n password " + token + "\r\n"})
		},
		"netrc with quotes": func(s *scene) *scene {
			s.repo.Restrict(`deploy:two words#"`)
			return s.netrc(`deploy:"two words#\""`)
		},
		"netrc with a hash": func(s *scene) *scene {
			s.repo.Restrict("deploy:a#b")
			return s.netrc("deploy:a#b")
		},
		"userinfo": func(s *scene) *scene { return s.use(withLogin(s.entry(), login)) },
		"escaped userinfo": func(s *scene) *scene {
			s.repo.Restrict("a@b:c/d%")
			return s.use(withLogin(s.entry(), "a%40b:c%2Fd%25"))
		},
		"token as the user": func(s *scene) *scene {
			s.repo.Restrict(token + ":")
			return s.use(withLogin(s.entry(), token))
		},
		"long name and askpass": func(s *scene) *scene {
			s.repo.Restrict(longName + ":" + token)
			return s.use(withLogin(s.entry(), longName)).askpass(login)
		},
		"insteadOf": func(s *scene) *scene {
			return s.config("url."+withLogin(s.forge.URL, login)+"/.insteadOf", s.forge.URL+"/")
		},
		"insteadOf to ssh": func(s *scene) *scene {
			return s.config("url."+s.repo.SSHURL()+".insteadOf", s.repo.URL()).with("GIT_SSH_COMMAND=" + s.forge.SSHCommand(login))
		},
		"extraHeader": func(s *scene) *scene {
			return s.config("http."+s.forge.URL+"/.extraHeader", "AUTHORIZATION: "+basic(login))
		},
		"cookie": func(s *scene) *scene {
			s.forge.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if cookie, err := r.Cookie("session"); err == nil {
					r.SetBasicAuth("deploy", cookie.Value)
				}
				next.ServeHTTP(w, r)
			})
			return s.home(forge.Files{"jar": "127.0.0.1\tFALSE\t/\tFALSE\t0\tsession\t" + token + "\n"}).config("http.cookieFile", "~/jar")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, forge.Options{SSH: name == "insteadOf to ssh"})
			s.repo.Restrict(login)
			user := arrange(s.use(s.entry()))
			// What git makes of a URL with a user and no password depends on its version.
			if got := user.builds("content").Stdout; name != "token as the user" && name != "long name and askpass" {
				Equal(t, user.Run(Stock, "build").OK(), got)
			}
			s.use(s.entry()).build().Fails("[auth-failed]", "no credential was found")
		})
	}
}

func TestHelperHearsTheVerdict(t *testing.T) {
	s := newScene(t, forge.Options{})
	s.repo.Restrict(login)
	s.repo.Commit(forge.Files{"base/kustomization.yaml": Resources("app.yaml", "b.yaml", "c.yaml"),
		"base/b.yaml": s.repo.LFS(ConfigMap("b", "b")), "base/c.yaml": s.repo.LFS(ConfigMap("c", "c"))})
	log := filepath.Join(t.TempDir(), "log")
	s = s.use(s.entry()).config("credential.helper", s.script("helper", "echo $1 >>"+log+"; echo username=deploy; echo password="+token))
	heard := func(want string) {
		t.Helper()
		Equal(t, want, string(check(os.ReadFile(log))))
		_ = os.Remove(log)
	}
	s.builds("content")
	heard("get\nstore\n")

	// A credential that is valid, but not for everything, must not be erased.
	s.serve("/org/app.git/info/lfs/objects/batch", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	s.cold().build().Fails("[auth-failed]", "LFS")
	heard("get\nstore\n")

	s.repo.Restrict(otherLogin)
	s.build().Fails("[auth-failed]", "refused the credential from git's credential helper")
	heard("get\nerase\n")
}

func TestHelperThatGivesABearerToken(t *testing.T) {
	s := newScene(t, forge.Options{})
	if s.Exec(s.Command("git", "credential", "capability")).Code != 0 {
		t.Skip("git is older than 2.46")
	}
	s.forge.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.Header().Set("WWW-Authenticate", "Bearer")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
	helper := s.script("helper", "echo 'capability[]=authtype'; echo authtype=Bearer; echo credential="+token)
	s.use(s.entry()).config("credential.helper", helper).SameAsStock()
}

func TestPublicRepositoryGetsNoCredential(t *testing.T) {
	s := newScene(t, forge.Options{})
	s.use(s.entry()).askpass(login).netrc(login).builds("content")
	s.count(0, "credentials", hasCredential)
}

func TestPrivateFileTakesNetrcAndNeverAskpass(t *testing.T) {
	s := newScene(t, forge.Options{})
	s.forge.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		if r.Header.Get("Authorization") != basic(login) {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_, _ = io.WriteString(w, ConfigMap("a", "private"))
	})
	for _, path := range []string{"/files/a.yaml", "/team/app/v1/a.yaml?version=2", "/team/app/a.tar.gz"} {
		s.use(s.forge.URL+path).askpass(login).build().Fails("[auth-failed]", "401", ".netrc")
		s.count(0, "credentials", hasCredential)
	}
	s.use(s.forge.URL + "/files/a.yaml").netrc(login).builds("private")
}

func TestFileWithNoExtensionIsNotAskedAsARepository(t *testing.T) {
	s := newScene(t, forge.Options{})
	s.use(s.file("app/latest", ConfigMap("a", "file"))).askpass(login).builds("file")
	s.count(1, "requests", anyRequest)
}

func TestCredentialsStayWithTheirHost(t *testing.T) {
	s := newScene(t, forge.Options{})
	other := NewForge(t, forge.Options{})
	other.Repo("org/app").Commit(base("moved"))
	other.SetFile("/files/a.yaml", forge.File{Content: ConfigMap("a", "moved")})
	other.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if seen := fmt.Sprint(r.Header); strings.Contains(seen, token) || r.Header.Get("Authorization") != "" {
			t.Errorf("the other host got %s", seen)
		}
		next.ServeHTTP(w, r)
	})
	s.forge.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		if r.Header.Get("Authorization") == "" && r.Header.Get("X-Token") == "" && !r.URL.Query().Has("token") {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.Redirect(w, r, other.URL+strings.TrimSuffix(r.URL.RequestURI(), "?token="+token), http.StatusTemporaryRedirect)
	})
	file := s.forge.URL + "/files/a.yaml"
	s.use(withLogin(s.entry(), login)).builds("moved")
	s.use(s.entry()).askpass(login).builds("moved")
	s.config("http.extraHeader", "X-Token: "+token).builds("moved")
	s.use(withLogin(file, login)).builds("moved")
	s.use(file).netrc(login).builds("moved")
	s.use(file + "?token=" + token).builds("moved")
	other.Repo("org/app").Restrict(login)
	s.use(s.entry()).askpass(login).build().Fails("[auth-failed]", "not passed on")
}

func TestTokensAreNeverShownOrStored(t *testing.T) {
	for name, way := range map[string]way{"in process": {}, "through git": {throughGit: true}} {
		t.Run(name, func(t *testing.T) {
			s := way.scene(t)
			lib := s.forge.Repo("org/lib")
			s.repo.Commit(forge.Files{
				".gitmodules": submodule("lib", "../lib"), "lib": forge.Submodule(lib.Commit(base("lib"))),
				"base/app.yaml": s.repo.LFS(ConfigMap("big", "content")), "base/kustomization.yaml": Resources("app.yaml", "../lib/base"),
			})
			s.repo.Restrict(login)
			lib.Restrict(login)
			repo := withLogin(s.repo.URL(), login)
			s.Write(forge.Files{"kustomization.yaml": "buildMetadata: [originAnnotations]\n" + Resources(repo+"//base?ref=main")})
			s.builds("content", "-v").Says("repo: " + s.repo.URL())
			s.Write(forge.Files{"kustomization.yaml": "buildMetadata: [originAnnotations]\n" + Resources(repo+"//lib/base?ref=main",
				withLogin(s.forge.SetFile("/files/a.yaml", forge.File{Content: ConfigMap("a", "a"), Login: login}), login),
				s.file("b.yaml", ConfigMap("b", "b"))+"?private_token="+token)})
			s.builds("lib", "-v")
			s.builds("lib", "-v").Says("render cache")

			echo := s.serve("/files/echo.yaml", func(w http.ResponseWriter, r *http.Request) {
				_, password, _ := r.BasicAuth()
				w.WriteHeader(http.StatusUnauthorized)
				_, _ = fmt.Fprintf(w, `{"message": "%s %s is invalid"}`, password, r.URL.Query().Get("token"))
			})
			for _, entry := range []string{
				repo + "//nowhere", repo + "//base?ref=nowhere", repo + "-gone//base", repo + "//base?tag=v1", repo + "//../x", repo + "/tree/none/base",
				withLogin(s.entry(), "wrong:"+token), withLogin(s.entry(), "u:a/"+token), withLogin(s.entry(), "u:a?"+token), withLogin(s.entry(), "u:%"+token),
				withLogin(echo, login), echo + "?token=" + token, login + "@nowhere/app", "ftp" + strings.TrimPrefix(repo, "http"),
			} {
				s.use(entry).build("-v").Fails()
				s.build(entry).Fails()
			}
			s.forge.Close()
			s.use(repo + "//base").build().Fails("[network]")

			for _, dir := range []string{s.CacheDir, s.Temp, s.Home} {
				_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
					content, _ := os.ReadFile(path)
					if text := path + string(content); strings.Contains(text, token) || strings.Contains(text, basic(login)) {
						t.Errorf("%s holds the token", path)
					}
					return nil
				})
			}
		})
	}
}
