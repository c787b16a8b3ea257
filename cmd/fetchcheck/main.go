// Command fetchcheck says what is wrong with a remote's URL, a kustomization or a folder of manifests.
package main

import (
	"os"

	"github.com/kustomize-remote/kremote/cmd/internal/fetchcheck"
)

func main() { os.Exit(fetchcheck.Main()) }
