//go:build !linux && !darwin

package localtree

import "errors"

func exchange(_, _ string) error { return errors.ErrUnsupported }
