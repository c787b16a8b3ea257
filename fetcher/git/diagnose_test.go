package git

import (
	"testing"

	"github.com/kustomize-remote/kremote/fetcher"
)

func TestDiagnose(t *testing.T) {
	for said, want := range map[string]fetcher.Code{
		"fatal: unable to access 'https://host.test/org/tls-unauthorized/': Failed to connect to host.test port 443": fetcher.Network,
		"fatal: unable to access 'https://host.test/org/app/': server certificate verification failed":               fetcher.TLS,
		"fatal: unable to access 'https://host.test/org/app/': The requested URL returned error: 502":                fetcher.ServerError,
		"fatal: repository 'https://host.test/org/app/' not found":                                                   fetcher.NotFound,
		"fatal: https://host.test/a/info/refs not valid: is this a git repository?":                                  fetcher.NotFound,
		"bash: line 1: git-upload-pack: command not found":                                                           fetcher.GitFailed,
	} {
		if got := diagnose(said).Code; got != want {
			t.Errorf("%s: got %s, want %s", said, got, want)
		}
	}
}
