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
	sweep(parent, prefix, unlockedAge)
	return holdNewDir(parent, prefix)
}

// unlockedAge spares a younger folder, whose maker may have yet to lock it.
const unlockedAge = 10 * time.Second

func holdNewDir(parent, prefix string) (*flock.Flock, error) {
	dir, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return nil, err
	}
	lock := folderLock(dir)
	_, _ = lock.TryRLock() // Without locks on this file system, a sweep cannot take the folder either.
	return lock, nil
}

func sweep(parent, prefix string, minAge time.Duration) (swept int) {
	names, _ := os.ReadDir(parent)
	for _, name := range names {
		suffix, ours := strings.CutPrefix(name.Name(), prefix)
		if !ours || suffix == "" || !name.IsDir() || strings.Trim(suffix, "0123456789") != "" {
			continue
		}
		if info, err := name.Info(); err != nil || time.Since(info.ModTime()) < minAge {
			continue
		}
		lock := folderLock(filepath.Join(parent, name.Name()))
		if free, _ := lock.TryLock(); free && os.RemoveAll(lock.Path()) == nil {
			swept++
		}
		_ = lock.Close()
	}
	return swept
}

func folderLock(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }
