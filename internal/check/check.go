// Package check is fetchcheck: it takes a target through the walk, the fetcher
// and the render of a build, and reports all that it finds on the way.
package check

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"sigs.k8s.io/kustomize/api/krusty"

	"github.com/kustomize-remote/kremote/cache"
	"github.com/kustomize-remote/kremote/fetcher/direct"
	"github.com/kustomize-remote/kremote/internal/finding"
	"github.com/kustomize-remote/kremote/internal/walk"
	"github.com/kustomize-remote/kremote/urlparse"
)

// Checker checks one target at a time, since a render takes over the process.
type Checker struct {
	Session   *direct.Session
	NewWalker func(target string) *walk.Walker
	// Options are those of the build that is tried once the files are sound.
	Options *krusty.Options
	// SkipBuild stops after the files.
	SkipBuild bool
	// Role is what a file given as the target is for. Loose leaves that to be found out.
	Role walk.Role
	// Daemon is the daemon's address, if one is named.
	Daemon urlparse.URL
}

// Result is all that was learnt about one target. No field holds a credential.
type Result struct {
	Target string        `json:"target"`
	Kind   urlparse.Kind `json:"kind"`
	Repo   string        `json:"repo"`
	Path   string        `json:"path"`
	Ref    string        `json:"ref"`
	Commit cache.ID      `json:"commit"`
	// SHA256 is the hash of a file, an archive or an OCI manifest.
	SHA256    cache.ID     `json:"sha256,omitempty"`
	Canonical string       `json:"canonical"`
	OK        bool         `json:"ok"`
	Findings  finding.List `json:"findings"`
	// Suggested is a URL that is likely what a faulty one meant.
	Suggested string `json:"suggested,omitempty"`
	// Stock says what stock kustomize does with a URL.
	Stock   string   `json:"stock,omitempty"`
	Steps   []Step   `json:"steps,omitempty"`
	Covered Coverage `json:"covered,omitzero"`
	Fixed   []Fixed  `json:"fixed,omitempty"`
}

// Coverage counts what was looked at.
type Coverage struct {
	Files          int `json:"files"`
	Kustomizations int `json:"kustomizations"`
	Remotes        int `json:"remotes"`
	// Built counts the kustomizations that kustomize was run on with success.
	Built int `json:"built"`
	// NotBuilt counts those that it was not run on, by the reason.
	NotBuilt map[Reason]int `json:"notBuilt,omitempty"`
}

// Step is one stage of reaching a URL.
type Step struct {
	Name    string        `json:"name"`
	Status  Status        `json:"status"`
	Detail  string        `json:"detail"`
	Elapsed time.Duration `json:"nanoseconds,omitempty"`
}

// Status says how a step went.
type Status string

// The statuses. Noted is for a fact that decides nothing.
const (
	Passed Status = "ok"
	Failed Status = "fail"
	Noted  Status = "info"
)

// Check takes a folder, a file or a URL.
func (c *Checker) Check(ctx context.Context, target string) *Result {
	parsed, err := urlparse.Parse(target)
	switch {
	case isLocal(target, parsed, err):
		return c.checkLocal(ctx, target, !c.SkipBuild).Result
	case err != nil:
		return Parse(target)
	default:
		return c.checkRemote(ctx, target, parsed)
	}
}

func isLocal(target string, parsed urlparse.Entry, parseErr error) bool {
	if !parsed.Schemeless {
		return parseErr == nil && len(parsed.Readings) == 0
	}
	_, err := os.Stat(target)
	return err == nil
}

// Judge sets OK. With strict, a warning is a fault too.
func (r *Result) Judge(strict bool) {
	r.OK = len(r.Findings.Errors()) == 0 && (!strict || len(r.Findings) == 0)
}

func newResult(target string) *Result {
	return &Result{Target: urlparse.Redact(target), Findings: finding.List{}}
}

func (r *Result) add(found ...finding.Finding) {
	r.Findings = append(r.Findings[:0:0], append(r.Findings, found...).Sorted()...)
}

func (r *Result) step(name string, status Status, elapsed time.Duration, detail string) {
	r.Steps = append(r.Steps, Step{Name: name, Status: status, Detail: detail, Elapsed: elapsed})
}

// spelledAsPath keeps a walk from taking a local name for a remote.
func spelledAsPath(name string) string {
	if parsed, err := urlparse.Parse(name); err == nil && len(parsed.Readings) == 0 {
		if _, stockFetches := urlparse.StockSplit(name); !stockFetches {
			return name
		}
	}
	absolute, _ := filepath.Abs(name)
	return absolute
}
