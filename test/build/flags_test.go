package build_test

import (
	"regexp"
	"testing"

	. "github.com/kustomize-remote/kremote/internal/testkit"
)

func TestBuildHasEveryFlagOfStock(t *testing.T) {
	t.Parallel()
	m := NewMachine(t)
	flags := regexp.MustCompile(`(?m)^ +(-\w, )?--[a-z-]+ `).FindAllString(m.Run(Stock, "build", "--help").OK(), -1)
	if len(flags) < 10 {
		t.Fatalf("stock lists only %v", flags)
	}
	m.Run(Kremote, "build", "--help").Says(flags...)
}
