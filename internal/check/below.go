package check

import "errors"

// KustomizationsBelow lists the folders at or below dir that have a kustomization, spelled so that a walk takes them for local.
func KustomizationsBelow(dir string) ([]string, error) {
	found := scan(dir)
	for i, name := range found.kustomizations {
		found.kustomizations[i] = spelledAsPath(name)
	}
	return found.kustomizations, errors.Join(found.unreadable...)
}
