// Package install copies the running program into a folder.
package install

import (
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
)

// ErrForeign means that one of the names is taken by another program.
var ErrForeign = errors.New("is there already, and is not kremote")

// Self puts the program in dir under each name. Whoever runs one meanwhile gets the old program or the new, whole.
// The names are hard links, so that each can be moved or mounted without the others.
func Self(dir string, names []string, replaceForeign bool) error {
	files := make([]string, len(names))
	for i, name := range names {
		if files[i] = name; runtime.GOOS == "windows" {
			files[i] += ".exe"
		}
		if path := filepath.Join(dir, files[i]); !replaceForeign && isForeign(path) {
			return fmt.Errorf("%s %w", path, ErrForeign)
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(dir, ".kremote-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(staging) }()
	program := filepath.Join(staging, "program")
	if err := copySelf(program); err != nil {
		return err
	}
	for _, file := range files {
		link := filepath.Join(staging, file)
		if err := os.Link(program, link); err != nil {
			return err
		}
		if err := os.Rename(link, filepath.Join(dir, file)); err != nil {
			return err
		}
	}
	return nil
}

func isForeign(path string) bool {
	if _, err := os.Stat(path); err != nil {
		return false
	}
	theirs, err := buildinfo.ReadFile(path)
	ours, known := debug.ReadBuildInfo()
	return err != nil || !known || theirs.Main.Path != ours.Main.Path
}

func copySelf(path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	from, err := os.Open(self)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Chmod(0o755), to.Sync(), to.Close())
}
