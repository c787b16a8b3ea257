package lockfile

import (
	"slices"
	"strings"
	"testing"
)

func FuzzWhatIsReadIsWrittenAndReadAgain(f *testing.F) {
	f.Add("version: 1\nremotes:\n- {entry: 'git@host:a/b//c?ref=1.10', repo: 'git@host:a/b', ref: '1.10', path: c, commit: '" + strings.Repeat("1", 40) + "'}\n" +
		"- {entry: 'https://u:p@host/a.yaml?token=x', sha256: " + strings.Repeat("e", 64) + "}\n")
	f.Add("version: 1\nremotes: []\n")
	f.Fuzz(func(t *testing.T, text string) {
		lock, err := Parse([]byte(text))
		if err != nil {
			return
		}
		again, err := Parse(lock.Bytes())
		if err != nil || !slices.EqualFunc(lock.Remotes, again.Remotes, func(a, b Record) bool { return a.ID() == b.ID() && a.Source() == b.Source() }) {
			t.Errorf("%v:\n%s", err, lock.Bytes())
		}
	})
}
