package auth

import (
	"bytes"
	"cmp"
	"context"
	"net/url"
	"path/filepath"
	"strings"
	"sync"

	"github.com/jdx/go-netrc"

	"github.com/kustomize-remote/kremote/fetcher/child"
	"github.com/kustomize-remote/kremote/fetcher/gitconfig"
	"github.com/kustomize-remote/kremote/urlparse"
)

// Ambient provides the user's own credentials. It goes without one first: that
// shows whether content is public, and a stale token gets 401 even where it is.
func Ambient(env child.Env) Provider {
	var prompting sync.Mutex
	return func(target urlparse.URL, purpose Purpose) []Finder {
		user, password := target.Login()
		inURL := Given(Credential{Authorization: Basic(user, password), Source: "the URL"})
		finders := []Finder{Given(Credential{})}
		switch {
		case purpose == Download && user+password != "":
			return []Finder{inURL}
		case purpose == Download:
			return append(finders, fromNetrc(env, target, false))
		case password != "" || user != "" && target.HasSecret():
			return append(finders, inURL)
		case user != "":
			finders = append(finders, inURL)
		}
		return append(finders, fromNetrc(env, target, purpose == Repository), func(ctx context.Context) (Credential, bool) {
			if child.HasTerminal() {
				prompting.Lock()
				defer prompting.Unlock()
			}
			return fromGit(ctx, env, target, purpose)
		})
	}
}

func fromNetrc(env child.Env, target urlparse.URL, useDefault bool) Finder {
	return func(context.Context) (Credential, bool) {
		file, err := netrc.Parse(cmp.Or(env.Get("NETRC"), filepath.Join(cmp.Or(env.Get("HOME"), "/"), ".netrc")))
		if err != nil {
			return Credential{}, false
		}
		host := (&url.URL{Host: target.Parts().Host}).Hostname()
		wantedUser, _ := target.Login()
		for _, machine := range file.Machines() {
			if (machine.IsDefault && useDefault || !machine.IsDefault && strings.EqualFold(machine.Name, host)) &&
				(wantedUser == "" || wantedUser == machine.Get("login")) {
				return Credential{Authorization: Basic(machine.Get("login"), machine.Get("password")), Source: ".netrc"}, true
			}
		}
		return Credential{}, false
	}
}

// fromGit leaves helpers, GIT_ASKPASS and the prompt to git, through git-credential.
func fromGit(ctx context.Context, env child.Env, target urlparse.URL, purpose Purpose) (Credential, bool) {
	env = gitconfig.OutsideRepo(env)
	source := "git's credential helper or prompt"
	if purpose == Elsewhere {
		env = env.With("GIT_ASKPASS=", "GIT_TERMINAL_PROMPT=0")
	} else if env.Get("GIT_ASKPASS") != "" {
		source = "git's credential helper or GIT_ASKPASS"
	}
	remote := "remote.origin.url=" + target.String() // Lets includeIf "hasconfig:..." apply.
	answer, err := env.Git(ctx, strings.NewReader("url="+target.String()+"\n\n"), "-c", remote, "credential", "fill")
	if err != nil {
		return Credential{}, false
	}
	fields := map[string]string{}
	for line := range strings.Lines(string(answer)) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		fields[name] = value
	}
	return Credential{
		Authorization: Basic(fields["username"], fields["password"]),
		Source:        source,
		report: func(ctx context.Context, accepted bool) {
			verdict := "reject"
			if accepted {
				verdict = "approve"
			}
			_, _ = env.Git(ctx, bytes.NewReader(answer), "-c", remote, "credential", verdict)
		},
	}, fields["username"]+fields["password"] != ""
}
