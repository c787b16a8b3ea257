package walk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/kustomize-remote/kremote/cache"
	"github.com/kustomize-remote/kremote/fetcher"
	"github.com/kustomize-remote/kremote/urlparse"
)

// A trace is every question that a walk asked of the world. If each gets the
// same answer later, in this folder or another, the walk and the build are the same.

// LocalStep looks up a path.
type LocalStep struct {
	// Dir is relative to the target. Text is as it was written, since
	// "../name/x" leads elsewhere in a checkout that has another name.
	Dir, Text string
	Read      bool
}

// RemoteStep pins a remote. With one reading, the same pin means the same verdict, so nothing is opened.
type RemoteStep question

// Trace is a graph's questions.
type Trace struct {
	Local  []LocalStep
	Remote []RemoteStep
}

type tracer struct {
	lookups      map[lookup]string // to the real path that it gave
	reads        map[string]bool
	remotes      []RemoteStep
	mounts       map[*Mount]bool
	unrepeatable bool
}

type lookup struct{ dir, text string }

func newTracer() *tracer {
	return &tracer{lookups: map[lookup]string{}, reads: map[string]bool{}, mounts: map[*Mount]bool{}}
}

func (r *run) locate(ctx context.Context, from Place, text string) (Place, fetcher.Mode, error) {
	place, mode, err := r.Locate(ctx, from, text)
	if from.Mount == nil {
		r.note(func() { r.trace.lookups[lookup{from.Path, text}] = place.Path })
	}
	return place, mode, err
}

func (r *run) read(place Place) (*File, error) {
	if place.Mount == nil {
		r.note(func() { r.trace.reads[place.Path] = true })
	}
	return r.Read(r.ctx, place)
}

func (t *tracer) addRemote(q question, found settled) {
	if found.pin.Remote == q.Readings[0] && !found.unconvincing {
		q = pinOnly(found.pin.Remote)
	}
	t.remotes, t.mounts[found.place.Mount] = append(t.remotes, RemoteStep(q)), true
}

func pinOnly(remote urlparse.Remote) question {
	remote.Path, remote.Stock = "", false
	return question{Readings: []urlparse.Remote{remote}}
}

// Saw reports whether the walk read a local file, so that its Trace covers it.
func (g *Graph) Saw(place Place) bool { return place.Mount != nil || g.trace.reads[place.Path] }

// Trace gives the graph's questions, unless their answers do not settle the build.
// Call it after the build, when everything has been read.
func (g *Graph) Trace() (Trace, bool) {
	t, root := g.trace, g.Root.Folder
	trace := Trace{Remote: slices.Clone(t.remotes)}
	for asked, real := range t.lookups {
		dir, err := filepath.Rel(root.Path, asked.dir)
		if err != nil {
			return Trace{}, false
		}
		trace.Local = append(trace.Local, LocalStep{dir, asked.text, t.reads[real]})
	}
	for mount := range t.mounts {
		reach := mount.Tree.Reach()
		if reach.Unrepeatable {
			return Trace{}, false
		}
		for _, pin := range reach.Submodules {
			trace.Remote = append(trace.Remote, RemoteStep(pinOnly(pin.Remote)))
		}
	}
	slices.SortFunc(trace.Local, func(a, b LocalStep) int { return cmp.Or(cmp.Compare(a.Dir, b.Dir), cmp.Compare(a.Text, b.Text)) })
	slices.SortFunc(trace.Remote, func(a, b RemoteStep) int { return cmp.Compare(a.spelled(), b.spelled()) })
	trace.Remote = slices.CompactFunc(trace.Remote, func(a, b RemoteStep) bool { return a.spelled() == b.spelled() })
	return trace, !t.unrepeatable
}

func (s RemoteStep) spelled() string { return fmt.Sprintf("%#v", s) }

// AnswerLocal takes the steps from the folder root, and sums up the questions and their answers.
func (w *Walker) AnswerLocal(ctx context.Context, root string, steps []LocalStep) (cache.ID, error) {
	answers := make([]string, 0, 4*len(steps))
	for _, step := range steps {
		found, err := w.locateOnDisk(filepath.Join(root, step.Dir), step.Text)
		rel, _ := filepath.Rel(root, found.path)
		var content string
		switch {
		case errors.Is(err, fs.ErrNotExist):
			rel, content = "", "absent"
		case err != nil:
			return "", err
		case found.mode.IsDir():
			content = "folder"
		case !found.mode.IsRegular():
			return "", fs.ErrInvalid
		case step.Read:
			file, err := w.Read(ctx, Place{Path: found.path})
			if err != nil {
				return "", err
			}
			content = string(cache.Sum(file.Content))
		}
		answers = append(answers, step.Dir, step.Text, rel, content)
	}
	return cache.SumOf(answers...), nil
}

// AnswerRemote asks every origin that a build would ask, and sums up the questions and their answers.
func (w *Walker) AnswerRemote(ctx context.Context, steps []RemoteStep) (cache.ID, error) {
	answers := make([]string, len(steps))
	var group errgroup.Group
	for i, step := range steps {
		group.Go(func() (err error) {
			var found settled
			if q := question(step); len(q.Readings) == 1 {
				found.pin, err = w.Source.Pin(ctx, q.Readings[0])
			} else {
				found, err = w.settle(ctx, q)
			}
			answers[i] = fmt.Sprintf("%s %#v %s", step.spelled(), found.pin.Remote, found.pin.ID)
			return err
		})
	}
	err := group.Wait()
	return cache.SumOf(answers...), err
}
