package testkit

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
)

// RunScript runs a tool's main function as if it were a test, so that it can use a Machine, and exits.
func RunScript(main func(t testing.TB)) {
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt)
	s := &script{ctx: ctx}
	done := make(chan struct{})
	go func() {
		defer close(done)
		main(s)
	}()
	<-done
	cancel()
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	if s.Failed() {
		os.Exit(1)
	}
}

// script has the methods of testing.TB that this package calls.
type script struct {
	testing.TB
	ctx      context.Context
	cleanups []func()
	failed   atomic.Bool
}

func (s *script) Helper()                  {}
func (s *script) Failed() bool             { return s.failed.Load() }
func (s *script) Context() context.Context { return s.ctx }
func (s *script) Cleanup(cleanup func())   { s.cleanups = append(s.cleanups, cleanup) }
func (s *script) Fatal(args ...any)        { s.Fatalf("%s", fmt.Sprint(args...)) }

func (s *script) Logf(format string, args ...any)  { fmt.Fprintf(os.Stderr, format+"\n", args...) }
func (s *script) Skipf(format string, args ...any) { s.Fatalf(format, args...) }

func (s *script) Errorf(format string, args ...any) {
	s.failed.Store(true)
	s.Logf(format, args...)
}

func (s *script) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

func (s *script) TempDir() string {
	dir, err := os.MkdirTemp("", "kremote-tool-")
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
