package cache

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// LeaseFolder returns the folder for a tree that other programs will read. fill
// brings it to the right content and returns the bytes it wrote; no two calls for
// one id overlap. The folder then stays for the length of a Lease.
func (s *Store) LeaseFolder(id ID, origin string, fill func(dir string) (int64, error)) (string, error) {
	if s.root == "" {
		return "", errNoFolder
	}
	entry := s.dir(Key{Kind: PathKind, Scope: NewScope("path"), ID: id})
	tree := filepath.Join(entry, "tree")
	lock := folderLock(entry)
	defer lock.Close()
	if err := os.MkdirAll(entry, 0o700); err != nil {
		return "", fmt.Errorf("cannot write to the cache folder: %w", err)
	}
	now := time.Now()
	_ = os.Chtimes(entry, now, now)
	_ = lock.Lock()
	if info, err := os.Lstat(tree); err == nil && !info.IsDir() {
		_ = os.Remove(tree)
	}
	if err := os.MkdirAll(tree, 0o755); err != nil {
		return "", fmt.Errorf("cannot write to the cache folder: %w", err)
	}
	if _, err := os.Stat(filepath.Join(entry, labelFile)); err != nil {
		_ = s.writeFile(filepath.Join(entry, labelFile), []byte(origin))
	}
	written, err := fill(tree)
	s.grown.Add(written)
	return tree, err
}
