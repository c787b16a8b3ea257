package testkit

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kustomize-remote/kremote/internal/testkit/forge"
)

// CorpusDir is the folder of real repositories, as NAME.tar.gz, that KREMOTE_TEST_CORPUS names. Without one the test is skipped.
func CorpusDir(t testing.TB) string {
	t.Helper()
	dir := os.Getenv("KREMOTE_TEST_CORPUS")
	if dir == "" {
		t.Skipf("KREMOTE_TEST_CORPUS is not set")
	}
	return dir
}

// ReadCorpus reads each NAME.tar.gz of a folder.
func ReadCorpus(t testing.TB, dir string) map[string]forge.Files {
	t.Helper()
	archives, _ := filepath.Glob(filepath.Join(dir, "*.tar.gz"))
	if len(archives) == 0 {
		t.Fatalf("%s has no archives", dir)
	}
	repos := map[string]forge.Files{}
	for _, archive := range archives {
		name := strings.TrimSuffix(filepath.Base(archive), ".tar.gz")
		files, err := readArchive(archive)
		if err != nil {
			t.Fatal(err)
		}
		repos[name] = files
	}
	return repos
}

func readArchive(path string) (forge.Files, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	plain, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	files := forge.Files{}
	for members := tar.NewReader(plain); ; {
		header, err := members.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(members)
		switch name := header.Name; {
		case err != nil:
			return nil, err
		case header.Typeflag == tar.TypeSymlink:
			files[name] = forge.Symlink(header.Linkname)
		case header.Typeflag == tar.TypeReg:
			files[name] = string(content)
		}
	}
}
