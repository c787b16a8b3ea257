package api

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/kustomize-remote/kremote/internal/yamlfix"
)

// Token is the daemon's token, given as text or in a file. The zero value is none.
type Token struct{ Text, File string }

// Read gives the token as it is now, or "" if none was given.
func (t Token) Read() (string, error) {
	text := t.Text
	switch {
	case t == Token{}:
		return "", nil
	case t.Text != "" && t.File != "":
		return "", errors.New("give --token or --token-file, not both")
	case t.File != "":
		content, err := os.ReadFile(t.File)
		if err != nil {
			return "", fmt.Errorf("--token-file: %w", err)
		}
		text = string(yamlfix.Normalize(content))
	}
	text = strings.TrimSpace(text)
	if text == "" || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New("the token must be one word of printable ASCII, such as the output of openssl rand -hex 32")
	}
	return text, nil
}
