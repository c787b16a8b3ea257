package remotes_test

import (
	"archive/tar"
	"crypto/sha512"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kustomize-remote/kremote/cache"
	. "github.com/kustomize-remote/kremote/internal/testkit"
	"github.com/kustomize-remote/kremote/internal/testkit/forge"
)

func checksum(content string) string { return "?checksum=sha256:" + string(cache.Sum([]byte(content))) }

func TestEveryArchiveFormat(t *testing.T) {
	for format, compressor := range map[string]string{"tar": "cat", "tar.gz": "gzip", "tar.xz": "xz", "tar.zst": "zstd", "zip": "cat"} {
		t.Run(format, func(t *testing.T) {
			s := newScene(t, forge.Options{})
			s.repo.Commit(forge.Files{"prod/kustomization.yaml": "namePrefix: prod-\n" + Resources("../link"), "link": forge.Symlink("base")})
			want := s.use(s.repo.URL()+"//prod").Run(Stock, "build").OK()
			container, _, _ := strings.Cut(format, ".")
			packed := s.Exec(s.Command("sh", "-c", `git -C "$0" archive --format=$1 --prefix=app-1/ main | "$2"`, s.repo.Dir, container, Need(t, compressor))).OK()
			url := s.file("app."+format, packed)
			Equal(t, want, s.use(url+"//app-1/prod").build().OK())
			s.use(url+"//prod").build().Fails("[path-not-found]", "app-1")
			s.use(url + "//app-1/base/app.yaml").builds("content")
			s.forge.TakeRequests()
			Equal(t, want, s.use(url+"//app-1/prod"+checksum(packed)).build().OK())
			s.count(0, "requests", anyRequest)
			s.file("app."+format, packed[:min(len(packed)/2, 2000)])
			s.use(url + "//app-1/prod").build().Fails("[bad-response]")
		})
	}
}

func TestChecksumPinsAFile(t *testing.T) {
	s := newScene(t, forge.Options{})
	content := ConfigMap("a", "content")
	for _, pin := range []string{checksum(content), fmt.Sprintf("?checksum=sha512:%X", sha512.Sum512([]byte(content)))} {
		s := s.cold().use(s.file("a.yaml", content) + pin)
		s.builds("content")
		s.file("a.yaml", ConfigMap("a", "changed"))
		s.forge.TakeRequests()
		s.builds("content", "--no-render-cache")
		s.count(0, "requests", anyRequest)
		s.cold().build().Fails("[checksum-mismatch]", string(cache.Sum([]byte(ConfigMap("a", "changed")))))
		s.file("a.yaml", "<html><title>Sign in</title></html>")
		s.cold().build().Fails("[html-response]", "Sign in")
	}
}

func TestArchiveKeepsItsBytes(t *testing.T) {
	s := newScene(t, forge.Options{})
	packed := Gzip(Tar(base("content")))
	s.useAsData(s.file("data.tar.gz", packed)).SameAsStock()
	s.use(s.serve("/files/app.tar.gz", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = io.WriteString(w, packed)
	}) + "//base" + checksum(packed)).builds("content")
}

func TestBadArchives(t *testing.T) {
	s := newScene(t, forge.Options{})
	link := func(name, target string) tar.Header {
		return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
	}
	for _, c := range []struct{ content, flag, says string }{
		{Tar(forge.Files{"../escaped": "x"}), "-v", "[not-allowed]"},
		{Tar(base("content"), link("base/app.yaml", filepath.Join(s.Dir, "kustomization.yaml"))), "-v", "[outside-root]"},
		{Tar(nil, link("base", s.Temp), tar.Header{Name: "base/escaped"}), "-v", "[not-allowed]"},
		{Tar(nil, tar.Header{Typeflag: tar.TypeLink, Name: "a", Linkname: filepath.Join(s.Dir, "kustomization.yaml")}), "-v", "[bad-response]"},
		{Gzip(Tar(forge.Files{"zeros": string(make([]byte, 8<<20))})), "--max-unpacked-size=1MiB", "--max-unpacked-size"},
		{Tar(base("content")), "--max-files=2", "--max-files"},
		{Tar(base("content")), "--max-pack-size=1KB", "--max-pack-size"},
		{"<html><title>Releases</title></html>", "-v", "[html-response]"},
		{`{"message":"Not Found"}`, "-v", "[error-response]"},
		{forge.Pointer("x"), "-v", "[lfs-pointer]"},
		{"", "-v", "[empty-response]"},
	} {
		s.cold().use(s.file("app.tgz", c.content) + "//base").build(c.flag).Fails(c.says)
		if left := check(os.ReadDir(s.Temp)); len(left) > 0 {
			t.Fatalf("it left %v behind", left)
		}
	}
}
