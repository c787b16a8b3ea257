package cache

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// HoldTempDir makes a folder that lasts while the returned lock, whose Path it
// is, stays open. It first sweeps the like-named folders of killed processes.
func HoldTempDir(parent, prefix string) (*flock.Flock, error) {
	// A younger folder may be one whose maker has yet to lock it.
	sweep(parent, prefix, 10*time.Second)
	dir, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return nil, err
	}
	lock := folderLock(dir)
	_, _ = lock.TryRLock() // Without locks on this file system, a sweep cannot take the folder either.
	return lock, nil
}

func sweep(parent, prefix string, minAge time.Duration) {
	names, _ := os.ReadDir(parent)
	for _, name := range names {
		suffix, ours := strings.CutPrefix(name.Name(), prefix)
		if !ours || !name.IsDir() || strings.Trim(suffix, "0123456789") != "" {
			continue
		}
		if info, err := name.Info(); err != nil || time.Since(info.ModTime()) < minAge {
			continue
		}
		lock := folderLock(filepath.Join(parent, name.Name()))
		if free, _ := lock.TryLock(); free {
			_ = os.RemoveAll(lock.Path())
		}
		_ = lock.Close()
	}
}

func folderLock(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }
