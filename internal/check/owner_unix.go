//go:build unix

package check

import (
	"io/fs"
	"os"
	"syscall"
)

// keepOwner matters where root, in a container, fixes a user's checkout. Anyone else may lack the right.
func keepOwner(path string, before fs.FileInfo) {
	if stat, ok := before.Sys().(*syscall.Stat_t); ok {
		_ = os.Chown(path, int(stat.Uid), int(stat.Gid))
	}
}
