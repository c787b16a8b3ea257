package cli

import "runtime/debug"

// Version is what the go command recorded. In a git checkout that is the tag, or else names the commit.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(devel)"
}
