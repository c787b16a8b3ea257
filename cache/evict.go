package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Lease is how long a folder that was handed out stays, counted from the last time it was.
const Lease = 24 * time.Hour

// Info describes an entry on disk.
type Info struct {
	Key     Key
	Origin  string
	Size    int64
	LastUse time.Time
}

// Leased reports whether some other program may still be reading the entry.
func (i Info) Leased() bool { return i.Key.Kind == PathKind && time.Since(i.LastUse) < Lease }

// List describes every entry, the least recently used first.
func (s *Store) List() []Info {
	var infos []Info
	for _, kind := range kinds {
		infos = append(infos, s.scanKind(kind, "")...)
	}
	for i := range infos {
		dir := s.dir(infos[i].Key)
		origin, _ := os.ReadFile(filepath.Join(dir, labelFile))
		infos[i].Origin = string(origin)
		_ = filepath.WalkDir(dir, func(_ string, file fs.DirEntry, err error) error {
			if err == nil && !file.IsDir() {
				if info, err := file.Info(); err == nil {
					infos[i].Size += DiskSize(info.Size())
				}
			}
			return nil
		})
	}
	slices.SortFunc(infos, func(a, b Info) int { return a.LastUse.Compare(b.LastUse) })
	return infos
}

// scanKind finds entries by name alone, so a file that is not ours is never one.
func (s *Store) scanKind(kind Kind, prefix string) []Info {
	if s.root == "" {
		return nil
	}
	var infos []Info
	files, _ := os.ReadDir(filepath.Join(s.root, string(kind)))
	for _, file := range files {
		scope, id, _ := strings.Cut(file.Name(), "-")
		if !strings.HasPrefix(scope, prefix) || len(scope) != 32 || !ID(id).Valid() || !file.IsDir() {
			continue
		}
		if info, err := file.Info(); err == nil {
			infos = append(infos, Info{Key: Key{kind, Scope(scope), ID(id)}, LastUse: info.ModTime()})
		}
	}
	return infos
}

// Maintain writes the index, and evicts if the cache has grown past its size.
func (s *Store) Maintain() {
	if s.flush() {
		s.Prune(s.maxSize, nil)
	}
}

// Prune removes the entries that doomed picks, and then the least recently used
// until the rest fit in maxSize. It spares what is in use or leased.
func (s *Store) Prune(maxSize int64, doomed func(Info) bool) (removed []Info) {
	if s.root == "" {
		return nil
	}
	sweep(filepath.Join(s.root, "tmp"), "process-", time.Second)
	infos := s.List()
	var size int64
	for _, info := range infos {
		size += info.Size
	}
	if size > maxSize {
		maxSize -= maxSize / 10 // Leave room, or every later build would scan again.
	}
	gone := map[Key]bool{}
	for _, info := range infos {
		if (size > maxSize || doomed != nil && doomed(info)) && !info.Leased() && s.remove(info) {
			size, gone[info.Key], removed = size-info.Size, true, append(removed, info)
		}
	}
	s.recordSize(size, gone)
	return removed
}

func (s *Store) remove(info Info) bool {
	dir := s.dir(info.Key)
	lock := folderLock(dir)
	defer lock.Close()
	if free, _ := lock.TryLock(); !free {
		return false
	}
	if now, err := os.Stat(dir); err != nil || now.ModTime().After(info.LastUse) {
		return false
	}
	// Moved aside first where possible, so that nobody starts on a half-removed entry.
	if temp, err := s.tempDir(); err == nil {
		if aside := filepath.Join(temp, filepath.Base(dir)); os.Rename(dir, aside) == nil {
			dir = aside
		}
	}
	return os.RemoveAll(dir) == nil
}

// Verify reads an entry's objects and drops the bundles that are damaged. It returns how many those were.
func (s *Store) Verify(key Key) (damaged int) {
	files, _ := os.ReadDir(s.dir(key))
	for _, file := range files {
		path := filepath.Join(s.dir(key), file.Name())
		var err error
		switch {
		case file.Name() == noteFile:
			_, err = s.readNote(key)
		case strings.HasSuffix(path, bundleSuffix):
			err = verifyBundle(path)
		}
		if errors.Is(err, ErrDamaged) {
			damaged++
		}
	}
	return damaged
}

func verifyBundle(path string) error {
	b, objects, err := openBundle(path)
	if err != nil {
		return err
	}
	defer b.close()
	for _, object := range objects {
		if _, err := object.Open(); err != nil {
			return err
		}
	}
	return nil
}
