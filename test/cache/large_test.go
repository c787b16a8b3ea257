package cache_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kustomize-remote/kremote/cache"
	. "github.com/kustomize-remote/kremote/internal/testkit"
)

// fill adds commits, ten to a repository, each with a branch of its own.
func fill(dir string, entries int) {
	store := cache.Open(dir, cache.NoLimit)
	defer store.Close()
	for i := range entries {
		key := cache.Key{Kind: cache.GitKind, Scope: cache.NewScope(strconv.Itoa(i / 10)), ID: cache.SumOf(strconv.Itoa(i))[:40]}
		entry, w := store.Entry(key), store.NewWriter()
		_, _ = w.Add(cache.Raw, -1, strings.NewReader(string(key.ID)))
		entry.Adopt(w, "https://git.example.test/"+string(key.Scope))
		store.SetRef(cache.RefKey{Scope: key.Scope, Name: strconv.Itoa(i)}, cache.Ref{Entry: key, Checked: time.Now()})
		entry.Close()
	}
}

// go test ./test/cache -run '^$' -bench CacheSize -benchtime 30x
func BenchmarkBuildByCacheSize(b *testing.B) {
	for _, entries := range []int{0, 10_000} {
		s := NewSources(b, "v0")
		m := s.NewMachine()
		fill(m.CacheDir, entries)
		m.Run(Kremote, "build").OK()
		measure := func(name string, prepare func(), args ...string) {
			b.Run(fmt.Sprintf("%s/%d entries", name, entries), func(b *testing.B) {
				var cpu time.Duration
				for b.Loop() {
					b.StopTimer()
					prepare()
					b.StartTimer()
					cmd := m.Command(m.Path(Kremote), args...)
					m.Exec(cmd).OK()
					cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
				}
				b.ReportMetric(cpu.Seconds()*1000/float64(b.N), "cpu-ms/op")
			})
		}
		version := 0
		measure("unchanged", func() {}, "build")
		measure("moved", func() { version++; s.Publish(fmt.Sprint("v", version)) }, "build")
		measure("eviction scan", func() {}, "cache", "prune")
	}
}
