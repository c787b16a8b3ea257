package walk

import (
	"context"

	"github.com/kustomize-remote/kremote/fetcher"
	"github.com/kustomize-remote/kremote/urlparse"
)

// Resolve finds the reading of a remote entry that holds, as a walk would, without following it further.
// The entry must have a reading.
func (w *Walker) Resolve(ctx context.Context, entry urlparse.Entry) (fetcher.Pin, error) {
	found, err := w.settle(ctx, question{Readings: entry.Readings, Guess: entry.Guess, Unclear: entry.Unclear, Role: Resource})
	return found.pin, err
}
