package checkout

import (
	"context"
	"path"

	"github.com/kustomize-remote/kremote/cache"
)

// YAMLFiles lists the blobs that builds of this commit are likely to read, or none if there are more than most.
func (t *Tree) YAMLFiles(ctx context.Context, most int) ([]cache.ID, error) {
	var ids []cache.ID
	err := t.eachFolder(ctx, "", func(entries folder) bool {
		for name, entry := range entries {
			if extension := path.Ext(name); entry.isFile() && (extension == ".yaml" || extension == ".yml") {
				ids = append(ids, entry.id())
			}
		}
		return len(ids) <= most
	})
	if len(ids) > most {
		return nil, err
	}
	return ids, err
}
