package fetcher_test

import (
	"strings"
	"testing"

	"github.com/kustomize-remote/kremote/fetcher"
)

var pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("a", 64) + "\nsize 12\n"

var samples = map[string]fetcher.Code{
	"<!DOCTYPE html><title>a</title>":                    fetcher.HTMLResponse,
	"\ufeff <?xml version=\"1.0\"?>\n<!-- a -->\n<HTML>": fetcher.HTMLResponse,
	`<a href="/login">Found</a>.`:                        fetcher.HTMLResponse,
	`{"message": "Not Found", "documentation_url": "x"}`: fetcher.ErrorResponse,
	`{"errors": [{"code": "DENIED"}]}`:                   fetcher.ErrorResponse,
	`{"kind": "Status", "status": "Failure"}`:            fetcher.ErrorResponse,
	pointer: fetcher.LFSPointer,
	strings.ReplaceAll(pointer, "\n", "\r\n"): fetcher.LFSPointer,

	`<?xml version="1.0"?><configuration/>`:             "",
	"<header>a</header>":                                "",
	"<<: {kind: ConfigMap}":                             "",
	"kind: ConfigMap\ndata:\n  a: <html>":               "",
	`{"message": "hello"}`:                              "",
	`{"error": null, "status": "ok"}`:                   "",
	`{"error": "red", "warning": "yellow"}`:             "",
	strings.Replace(pointer, "sha256:a", "sha256:/", 1): "",
	"See this pointer:\n" + pointer:                     "",
}

func TestImpostor(t *testing.T) {
	for content, want := range samples {
		var got fetcher.Code
		if fault := fetcher.Impostor([]byte(content), ""); fault != nil {
			got = fault.Code
		}
		if got != want {
			t.Errorf("%q is %q, want %q", content, got, want)
		}
	}
}

func FuzzSniffers(f *testing.F) {
	for content := range samples {
		f.Add([]byte(content))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		title, _ := fetcher.PageTitle(content)
		message, _ := fetcher.ErrorMessage(content)
		if len(title+message) > 400 || strings.ContainsAny(title+message, "\r\n") {
			t.Errorf("%q %q is not one short line", title, message)
		}
		if found, ok := fetcher.ParsePointer(content); ok && (len(found.ID) != 64 || !found.ID.Valid() || found.Size < 0) {
			t.Errorf("it takes %+v", found)
		}
	})
}
