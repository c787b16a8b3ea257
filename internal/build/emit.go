package build

import (
	"bytes"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/kustomize/api/resmap"
	kustomizebuild "sigs.k8s.io/kustomize/kustomize/v5/commands/build"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/kustomize-remote/kremote/internal/rendercache"
	"github.com/kustomize-remote/kremote/internal/yamlfix"
)

func emit(resources resmap.ResMap, split bool) (*rendercache.Result, error) {
	result := &rendercache.Result{}
	list := resources.Resources()
	for _, r := range list {
		yamlfix.MarkKeys(r.YNode())
	}
	if split {
		return result, kustomizebuild.MakeWriter(collector{result: result}).WriteIndividualFiles("", resources)
	}
	documents := make([][]byte, len(list))
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, r := range list {
		workers.Go(func() (err error) {
			if documents[i], err = asYAML(r); err != nil {
				return fmt.Errorf("cannot write %s %s: %w", r.GetKind(), r.GetName(), err)
			}
			r.YNode().Content = nil // The nodes are most of a large build's memory.
			return nil
		})
	}
	err := workers.Wait()
	result.Output = bytes.Join(documents, []byte("---\n"))
	return result, err
}

// collector takes the files that kustomize's writer would put in a folder.
type collector struct {
	filesys.FileSystem
	result *rendercache.Result
}

func (c collector) WriteFile(name string, content []byte) error {
	c.result.Files = append(c.result.Files, rendercache.File{Name: name, Content: content})
	return nil
}
