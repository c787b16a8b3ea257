package urlparse

import (
	"net/url"
	"path"
	"slices"
	"strings"
)

// URL is the address of a repository or a file. It can hold a credential, which
// printing it leaves out: only string(u) reveals one.
type URL string

// Scheme is the transport of a URL. An scp-style address has SSH.
type Scheme string

// The schemes that we fetch ourselves.
const (
	HTTP     Scheme = "http"
	HTTPS    Scheme = "https"
	SSH      Scheme = "ssh"
	OnDisk   Scheme = "file"
	Registry Scheme = "oci"
)

// Parts is a URL taken apart, with nothing unescaped.
type Parts struct {
	Scheme   Scheme
	UserInfo string
	// Host includes the port, if one is given.
	Host  string
	Path  string
	Query string
	// SCP is true for user@host:path.
	SCP bool
}

// Parts takes the URL apart the way git does.
func (u URL) Parts() Parts {
	var parts Parts
	text, query, _ := strings.Cut(string(u), "?")
	parts.Query = query
	scheme, rest, hasScheme := strings.Cut(text, "://")
	colon, slash := strings.Index(text, ":"), strings.Index(text, "/")
	switch {
	case hasScheme:
		parts.Scheme, parts.Host = Scheme(strings.ToLower(scheme)), rest
		if end := strings.Index(rest, "/"); end >= 0 {
			parts.Host, parts.Path = rest[:end], rest[end:]
		}
	case colon > 0 && (slash < 0 || colon < slash):
		parts.Scheme, parts.SCP, parts.Host, parts.Path = SSH, true, text[:colon], text[colon+1:]
	default:
		parts.Scheme, parts.Path = OnDisk, text
	}
	if at := strings.LastIndex(parts.Host, "@"); at >= 0 {
		parts.UserInfo, parts.Host = parts.Host[:at], parts.Host[at+1:]
	}
	return parts
}

// URL puts the parts together again.
func (p Parts) URL() URL {
	text := p.Host
	if p.UserInfo != "" {
		text = p.UserInfo + "@" + text
	}
	if p.SCP {
		text += ":" + p.Path
	} else {
		text = string(p.Scheme) + "://" + text + p.Path
	}
	if p.Query != "" {
		text += "?" + p.Query
	}
	return URL(text)
}

// IsHTTP reports whether the URL is http or https.
func (u URL) IsHTTP() bool {
	scheme := u.Parts().Scheme
	return scheme == HTTP || scheme == HTTPS
}

// WithoutUser drops the user name and password.
func (u URL) WithoutUser() URL {
	parts := u.Parts()
	parts.UserInfo = ""
	return parts.URL()
}

// Login returns the user name and password, unescaped.
func (u URL) Login() (user, password string) {
	user, password, _ = strings.Cut(u.Parts().UserInfo, ":")
	return unescape(user), unescape(password)
}

// Origin is the scheme, host and port: the boundary that a credential does not cross.
func (u URL) Origin() string {
	parts := u.Parts()
	return string(parts.Scheme) + "://" + parts.normalHost()
}

func (p Parts) normalHost() string {
	defaultPort := map[Scheme]string{HTTP: ":80", HTTPS: ":443", SSH: ":22"}[p.Scheme]
	return strings.TrimSuffix(strings.ToLower(p.Host), defaultPort)
}

// Canonical is the same for all spellings of one repository.
func (u URL) Canonical() string {
	parts := u.Parts()
	name := strings.TrimRight(parts.Path, "/")
	if parts.Scheme == OnDisk {
		return "file://" + parts.Host + name
	}
	name = strings.TrimSuffix(name, ".git")
	user := ""
	if parts.Scheme == SSH {
		user, _ = u.Login()
		// A forge has one tree of repositories. For any other user, host:x is below the home folder.
		if parts.SCP && user != "git" && !strings.HasPrefix(name, "/") {
			name = "~/" + name
		}
	}
	return string(Parts{
		Scheme: parts.Scheme, UserInfo: user, Host: parts.normalHost(), Path: "/" + strings.TrimPrefix(name, "/"),
	}.URL())
}

// Join resolves a submodule's URL, which may be relative to this repository.
func (u URL) Join(other string) URL {
	if !strings.HasPrefix(other, "./") && !strings.HasPrefix(other, "../") {
		return URL(other)
	}
	parts := u.Parts()
	parts.Path = path.Join(parts.Path, other)
	return parts.URL()
}

func (u URL) asHTTPS() string {
	parts := u.Parts()
	if !u.IsHTTP() {
		parts.Scheme, parts.SCP = HTTPS, false
		parts.Path = "/" + strings.TrimPrefix(parts.Path, "/")
	}
	if parts.Host == "" {
		parts.Host = "localhost"
	}
	parts.UserInfo, parts.Query = "", ""
	return string(parts.URL())
}

func (u URL) String() string { return Redact(string(u)) }

// HasSecret reports whether the URL holds a password or a token.
func (u URL) HasSecret() bool { return len(Secrets(string(u))) > 0 }

// tokenLength tells a token from a name or a version. The shortest tokens that forges issue have 20 characters.
const tokenLength = 20

// Redact removes the credentials from an entry. Any other text comes back unchanged.
func Redact(text string) string {
	redacted, _ := redact(text)
	return redacted
}

// Secrets lists what Redact removes.
func Secrets(text string) []string {
	_, secrets := redact(text)
	return secrets
}

func redact(text string) (redacted string, secrets []string) {
	text, query, hasQuery := strings.Cut(text, "?")
	if scheme, rest, ok := strings.Cut(text, "://"); ok {
		end := strings.Index(rest+"/", "/")
		at := strings.LastIndex(rest[:end], "@")
		// A password with an unescaped slash ends the host early and leaves a port that is no number.
		if _, port, ok := strings.Cut(rest[:end], ":"); at < 0 && ok && !strings.Contains(port, "]") &&
			(port == "" || strings.Trim(port, "0123456789") != "") {
			at = strings.Index(rest, "@")
		}
		if at >= 0 {
			user, password, hasPassword := strings.Cut(rest[:at], ":")
			if len(user) >= tokenLength && !strings.EqualFold(scheme, string(SSH)) {
				secrets = append(secrets, user)
			}
			if hasPassword {
				secrets = append(secrets, password)
			}
			if len(secrets) > 0 {
				text = scheme + "://" + rest[at+1:]
			}
		}
	}
	if !hasQuery {
		return text, secrets
	}
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		if name, value, _ := strings.Cut(pair, "="); value != "" && value != "REDACTED" && isSecretParameter(name, value) {
			pairs[i], secrets = name+"=REDACTED", append(secrets, value)
		}
	}
	return text + "?" + strings.Join(pairs, "&"), secrets
}

func isSecretParameter(name, value string) bool {
	name = strings.ToLower(name)
	plain := []string{"ref", "version", "path", "at", "checksum", "timeout", "submodules"}
	if slices.Contains(plain, name) || slices.Contains(refSynonyms, name) {
		return false
	}
	return len(value) >= tokenLength || slices.ContainsFunc(
		[]string{"token", "key", "sig", "secret", "auth", "pass", "pwd", "credential", "jwt", "code", "session"},
		func(word string) bool { return strings.Contains(name, word) })
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
