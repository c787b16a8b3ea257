package build

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"

	"github.com/kustomize-remote/kremote/internal/finding"
	"github.com/kustomize-remote/kremote/internal/walk"
	"github.com/kustomize-remote/kremote/internal/yamlfix"
)

// copyForTools writes to the clone's folder what helm and plugins will look for, since they read the disk.
// A plugin may read anything in the repository; helm needs only its charts and values.
func (r *renderer) copyForTools(ctx context.Context, mount *walk.Mount, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	folders, files := map[string]walk.Place{}, map[string]*walk.File{}
	whole := false
	r.graph.Each(func(entry *walk.Entry, _ []*walk.Entry) {
		document, from := entry.Document, entry.From
		if entry.Folder != nil {
			document, from = entry.Folder.Document, entry.Folder
		} else if entry.Role == walk.Plugin {
			from = entry.Consumer()
		}
		if from.Mount != mount {
			return
		}
		whole = whole || from.RunsPlugin
		if entry.Role == walk.ExtraValues && entry.File != nil {
			files[path.Join(from.Path, entry.Text)] = entry.File
		}
		for i := 0; document != nil && i < len(document.Charts); i++ {
			if chart := document.Charts[i]; chart.Dir != nil {
				folders[path.Join(from.Path, chart.Path())] = *chart.Dir
			}
		}
	})
	if whole {
		folders = map[string]walk.Place{"": {Mount: mount}}
	}
	for name, file := range files {
		if err := (walk.Copy{Name: name, Content: file.Content}).WriteTo(root); err != nil {
			return err
		}
	}
	for name, place := range folders {
		if err := r.walker.EachFile(ctx, place, func(file walk.Copy) error {
			file.Name = path.Join(name, file.Name)
			return file.WriteTo(root)
		}); err != nil {
			return err
		}
	}
	return nil
}

// chartsToPull has a finding for each chart that helm would download.
func (r *renderer) chartsToPull() finding.List {
	var found finding.List
	r.graph.Each(func(entry *walk.Entry, _ []*walk.Entry) {
		document := entry.Document
		if entry.Folder != nil {
			document = entry.Folder.Document
		}
		for i := 0; document != nil && i < len(document.Charts); i++ {
			if chart := document.Charts[i]; chart.NeedsPulling() {
				missing := finding.Of(chart.OfflineFault())
				missing.Position = chart.Position
				found = append(found, missing)
			}
		}
	})
	return found.Sorted()
}

// changedByTools gives what is now in a local file, if helm or a plugin has written to it since the walk.
func (w *world) changedByTools(file *walk.File) ([]byte, bool) {
	if !w.tools || file.Mount != nil {
		return nil, false
	}
	disk := w.walker.Afresh(nil)
	if place, _, err := disk.Locate(w.ctx, disk.WorkDir(), file.Path); err == nil {
		if now, err := disk.Read(w.ctx, place); err == nil {
			return now.Content, !bytes.Equal(now.Content, file.Content)
		}
	}
	return nil, false
}

// The second render of a build that failed on a key runs helm through this
// binary, under this name, to quote the keys in what it prints.
const (
	QuotingHelmName     = "kremote-quoting-helm"
	quotingHelmVariable = "KREMOTE_STANDIN_HELM"
)

// QuotingHelm runs the real helm and returns its exit code.
func QuotingHelm(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	var output bytes.Buffer
	helm := exec.CommandContext(ctx, os.Getenv(quotingHelmVariable), args...)
	helm.Stdout, helm.Stderr = &output, stderr
	if err := helm.Run(); err != nil {
		_, _ = fmt.Fprintln(stderr, err)
		return 1
	}
	if _, err := stdout.Write(yamlfix.Quote(output.Bytes(), yamlfix.Inspect(output.Bytes(), yamlfix.Loose).Keys)); err != nil {
		return 1
	}
	return 0
}
