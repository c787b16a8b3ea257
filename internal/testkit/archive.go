package testkit

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"slices"

	"github.com/kustomize-remote/kremote/internal/testkit/forge"
)

// Tar packs plain files, and after them entries with no content.
func Tar(files forge.Files, more ...tar.Header) string {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_ = w.WriteHeader(&tar.Header{Name: name, Size: int64(len(files[name])), Mode: 0o644})
		_, _ = io.WriteString(w, files[name])
	}
	for _, header := range more {
		_ = w.WriteHeader(&header)
	}
	_ = w.Close()
	return packed.String()
}

// Gzip compresses content.
func Gzip(content string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, content)
	_ = w.Close()
	return packed.String()
}
