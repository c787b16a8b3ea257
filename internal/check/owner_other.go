//go:build !unix

package check

import "io/fs"

func keepOwner(string, fs.FileInfo) {}
