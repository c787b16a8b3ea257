// Package lockfile reads and writes kustomization.lock.yaml, and applies it to the readings of an entry.
package lockfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	yaml "go.yaml.in/yaml/v3"

	"github.com/kustomize-remote/kremote/cache"
	"github.com/kustomize-remote/kremote/fetcher"
	"github.com/kustomize-remote/kremote/internal/yamlfix"
	"github.com/kustomize-remote/kremote/urlparse"
)

// Name is the file's name, beside the kustomization.
const Name = "kustomization.lock.yaml"

const version = 1

// Record pins one entry. It holds no credential.
type Record struct {
	// Entry is the text in the kustomization.
	Entry string `yaml:"entry"`
	// Repo, Ref and Path say which reading of a git entry held.
	Repo   string   `yaml:"repo,omitempty"`
	Ref    string   `yaml:"ref,omitempty"`
	Path   string   `yaml:"path,omitempty"`
	Commit cache.ID `yaml:"commit,omitempty"`
	// SHA256 is the hash of a file, an archive or an OCI manifest.
	SHA256 cache.ID `yaml:"sha256,omitempty"`
}

// NewRecord pins an entry to what it led to.
func NewRecord(entry string, pin fetcher.Pin) Record {
	record := Record{Entry: urlparse.Redact(entry), SHA256: pin.ID}
	if remote := pin.Remote; remote.Kind == urlparse.Git {
		record.Repo, record.Ref, record.Path, record.Commit, record.SHA256 = remote.Repo.String(), remote.Ref, remote.Path, pin.ID, ""
	}
	return record
}

// ID is the commit or hash.
func (r Record) ID() cache.ID { return cmp.Or(r.Commit, r.SHA256) }

// SameRef reports whether the record is about the same branch or tag of the same repository.
func (r Record) SameRef(remote urlparse.Remote) bool {
	return remote.Kind == urlparse.Git && r.Commit != "" && r.Ref == remote.Ref && urlparse.URL(r.Repo).Canonical() == remote.Repo.Canonical()
}

// Lock is the content of the file.
type Lock struct {
	Version int      `yaml:"version"`
	Remotes []Record `yaml:"remotes"`
	// Open lets an entry that has no record be resolved at its origin.
	Open bool `yaml:"-"`
}

// Parse reads a lock file. Its error is a *fetcher.Fault.
func Parse(content []byte) (*Lock, error) {
	var lock Lock
	decoder := yaml.NewDecoder(bytes.NewReader(yamlfix.Normalize(content)))
	decoder.KnownFields(true)
	err := decoder.Decode(&lock)
	switch {
	case lock.Version > version:
		return nil, fetcher.Faultf(fetcher.LockOutdated, "Upgrade kremote.", "the lock file has format %d, and this release reads up to %d", lock.Version, version)
	case err == nil && lock.Version != version:
		err = errors.New("it has no version")
	case err == nil && slices.ContainsFunc(lock.Remotes, func(r Record) bool { return !r.ID().Valid() || (r.Commit != "") != (len(r.ID()) == 40) }):
		err = errors.New("an entry has no valid commit or sha256")
	}
	if err != nil {
		return nil, fetcher.Faultf(fetcher.LockOutdated, "Restore it from version control, or write it anew with kremote lock --update.",
			"the lock file cannot be read: %s", fetcher.Brief(err.Error()))
	}
	return &lock, nil
}

// New makes a lock of the records, sorted and without repeats.
func New(records []Record) (*Lock, error) {
	records = slices.Compact(slices.SortedFunc(slices.Values(records), func(a, b Record) int {
		return cmp.Or(strings.Compare(a.Entry, b.Entry), cmp.Compare(a.ID(), b.ID()))
	}))
	for i := 1; i < len(records); i++ {
		if records[i].Entry == records[i-1].Entry {
			return nil, fetcher.Faultf(fetcher.BadURL, "Give the credential in ~/.netrc, or make the URLs differ in another way.",
				"two entries with different content are both %s once their credentials are left out", records[i].Entry)
		}
	}
	return &Lock{Version: version, Remotes: records}, nil
}

// Bytes is the file's content.
func (l *Lock) Bytes() []byte {
	text := bytes.NewBufferString("# Written by kremote lock. To move a pin, run kremote lock --update.\n")
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	_ = encoder.Encode(l) // Strings and a number always encode.
	return text.Bytes()
}

// Find returns the record of an entry.
func (l *Lock) Find(entry string) (Record, bool) {
	entry = urlparse.Redact(entry)
	if i := slices.IndexFunc(l.Remotes, func(r Record) bool { return r.Entry == entry }); i >= 0 {
		return l.Remotes[i], true
	}
	return Record{}, false
}

// Apply narrows the readings of an entry to the one that was locked, and pins it.
// dir names the kustomization in the command that an error suggests.
func (l *Lock) Apply(entry string, readings []urlparse.Remote, dir string) ([]urlparse.Remote, error) {
	if record, ok := l.Find(entry); ok {
		for _, reading := range readings {
			if record.SameRef(reading) && record.Path == reading.Path || record.SHA256 != "" && reading.Kind != urlparse.Git {
				if reading.Immutable() && reading.Kind == urlparse.Git && !strings.EqualFold(reading.Ref, string(record.Commit)) {
					break
				}
				reading.Pinned = string(record.ID())
				return []urlparse.Remote{reading}, nil
			}
		}
	}
	if !l.Open {
		return nil, fetcher.Faultf(fetcher.LockOutdated, fmt.Sprintf("Run: kremote lock %s", shellescape.Quote(dir)),
			"%s does not cover this entry: it was added or edited since", Name)
	}
	// kustomize sees one tree for each repository and ref, so a new entry joins the pin of its neighbours.
	readings = slices.Clone(readings)
	for i, reading := range readings {
		if known := slices.IndexFunc(l.Remotes, func(r Record) bool { return r.SameRef(reading) }); known >= 0 && !reading.Immutable() {
			readings[i].Pinned = string(l.Remotes[known].Commit)
		}
	}
	return readings, nil
}
