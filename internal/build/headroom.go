package build

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/kustomize-remote/kremote/internal/walk"
)

// DelayFirstCollection lets the heap reach 8 MB rather than 4 before it is first collected.
// A small build then needs no collection, which would take a fifth of its time.
func DelayFirstCollection() {
	if os.Getenv("GOGC") == "" {
		runtime.AddCleanup(new([16]byte), func(percent int) { debug.SetGCPercent(percent) }, debug.SetGCPercent(200))
	}
}

// giveHeadroom makes the garbage collector run less often until the returned function is called.
// kustomize copies each map once for every map around it, so a render's garbage is hundreds of
// times its input, and collecting it takes a third of the time. The ballast is never touched and
// takes no memory itself; it grows with the input, so the peak stays near stock kustomize's.
func giveHeadroom(graph *walk.Graph) (release func()) {
	const perInputByte, most = 10, 24 << 20
	input := 0
	graph.Each(func(entry *walk.Entry, _ []*walk.Entry) {
		if entry.File != nil && entry.Role.IsYAML() {
			input += len(entry.File.Content)
		}
	})
	ballast := make([]byte, min(perInputByte*input, most))
	return func() { runtime.KeepAlive(ballast) }
}
