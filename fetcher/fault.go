package fetcher

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/kustomize-remote/kremote/urlparse"
)

// Code names a kind of failure. Codes are stable, and docs/troubleshooting.md explains each.
type Code string

// The ways in which a fetch fails.
const (
	BadURL           Code = "bad-url"
	NotFound         Code = "not-found"
	RefNotFound      Code = "ref-not-found"
	PathNotFound     Code = "path-not-found"
	AuthFailed       Code = "auth-failed"
	HTMLResponse     Code = "html-response"
	ErrorResponse    Code = "error-response"
	EmptyResponse    Code = "empty-response"
	LFSPointer       Code = "lfs-pointer"
	RateLimited      Code = "rate-limited"
	TLS              Code = "tls"
	Timeout          Code = "timeout"
	Network          Code = "network"
	ServerError      Code = "server-error"
	BadResponse      Code = "bad-response"
	ChecksumMismatch Code = "checksum-mismatch"
	LimitExceeded    Code = "limit-exceeded"
	NotAllowed       Code = "not-allowed"
	Offline          Code = "offline"
	GitFailed        Code = "git-failed"
	NeedsGit         Code = "needs-git"
	ProxyUnavailable Code = "proxy-unavailable"
	LockOutdated     Code = "lock-outdated"
	Unreadable       Code = "unreadable"
)

// Fault is a failure with its cause and its fix. Neither text holds a credential.
type Fault struct {
	Code  Code   `json:"code"`
	Cause string `json:"message"`
	Fix   string `json:"fix,omitempty"`
	// WantsCredential means that another credential might succeed.
	WantsCredential bool `json:"wantsCredential,omitempty"`
	// BadCredential means that the origin called the credential invalid, as opposed to not enough.
	BadCredential bool `json:"badCredential,omitempty"`
	// Transient means that the same request might succeed, after RetryAfter if the server gave one.
	Transient  bool          `json:"-"`
	RetryAfter time.Duration `json:"-"`
}

func (f *Fault) Error() string { return f.Cause }

// Faultf makes a Fault with a formatted cause.
func Faultf(code Code, fix, format string, args ...any) *Fault {
	return &Fault{Code: code, Cause: fmt.Sprintf(format, args...), Fix: fix}
}

// Is reports whether err is a Fault with one of the codes.
func Is(err error, codes ...Code) bool {
	fault, ok := errors.AsType[*Fault](err)
	return ok && slices.Contains(codes, fault.Code)
}

// IsOutage reports whether the origin failed to answer, as opposed to answering no.
func IsOutage(err error) bool { return Is(err, Timeout, Network, ServerError, RateLimited) }

// Garbled is the Fault for an answer that breaks its protocol or its hash.
func Garbled(format string, args ...any) *Fault {
	fault := Faultf(BadResponse, "Try again. If it persists, look for a proxy that alters responses.", format, args...)
	fault.Transient = true
	return fault
}

// Suggest words a fix from the candidates that are nearest to what was wanted.
func Suggest(plural, wanted string, candidates []string) string {
	if len(candidates) == 0 {
		return "There are no " + plural + " there."
	}
	distances := make(map[string]int, len(candidates))
	for _, candidate := range candidates {
		distances[candidate] = levenshtein.ComputeDistance(strings.ToLower(wanted), strings.ToLower(candidate))
	}
	nearest := slices.SortedFunc(slices.Values(candidates), func(a, b string) int {
		return cmp.Or(cmp.Compare(distances[a], distances[b]), cmp.Compare(a, b))
	})
	nearest = slices.Compact(nearest)
	return "The nearest " + plural + " are: " + strings.Join(nearest[:min(len(nearest), 4)], ", ") + "."
}

// AsFault gives any error a code. It returns nil only for nil.
func AsFault(err error) *Fault {
	if fault, ok := errors.AsType[*Fault](err); ok || err == nil {
		return fault
	}
	if bad, ok := errors.AsType[*urlparse.Error](err); ok {
		return &Fault{Code: BadURL, Cause: bad.Cause, Fix: bad.Fix}
	}
	return &Fault{Code: Unreadable, Cause: err.Error(), Fix: "Check the permissions and the free disk space."}
}
