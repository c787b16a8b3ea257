// Package argocd_test runs what deploy/ ships: the drop-in inside a copy of Argo CD's pod, and the manifests against a real API server.
package argocd_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	. "github.com/kustomize-remote/kremote/internal/testkit"
	"github.com/kustomize-remote/kremote/internal/testkit/forge"
)

// bareRepoServer is as much of Argo CD as the components patch.
const bareRepoServer = `apiVersion: apps/v1
kind: Deployment
metadata: {name: argocd-repo-server}
spec:
  template:
    spec:
      containers:
        - name: argocd-repo-server
          image: argocd
          volumeMounts: [{name: tmp, mountPath: /tmp}, {name: config, mountPath: /app/config, readOnly: true}]
      volumes: [{name: tmp, emptyDir: {}}, {name: config, emptyDir: {}}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: argocd-repo-server}
`

type podSpec struct {
	Containers     []container
	InitContainers []container `yaml:"initContainers"`
	Automount      *bool       `yaml:"automountServiceAccountToken"`
}

type container struct {
	Name, Image string
	Args        []string
	Env         []struct{ Name, Value string }
	Ports       []struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	Mounts    []mount `yaml:"volumeMounts"`
	Readiness probe   `yaml:"readinessProbe"`
	Liveness  probe   `yaml:"livenessProbe"`
}

type mount struct {
	Name     string
	Path     string `yaml:"mountPath"`
	SubPath  string `yaml:"subPath"`
	ReadOnly bool   `yaml:"readOnly"`
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

func deployFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(Root(), "deploy", name))
	check(t, err)
	return string(content)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// render builds an overlay with stock kustomize, beside a copy of deploy/ and the given files.
func render(t *testing.T, kustomization string, files forge.Files) string {
	t.Helper()
	m := NewMachine(t)
	check(t, os.CopyFS(filepath.Join(m.Dir, "deploy"), os.DirFS(filepath.Join(Root(), "deploy"))))
	m.Write(files)
	m.Write(forge.Files{"kustomization.yaml": kustomization})
	return m.Run(Stock, "build").OK()
}

func overlay(base string, components ...string) string {
	text := "namespace: argocd\n" + Resources(base) + "components:\n"
	for _, component := range components {
		text += "- deploy/argocd/" + component + "\n"
	}
	return text
}

func renderBare(t *testing.T, components ...string) string {
	t.Helper()
	return render(t, overlay("argocd.yaml", components...), forge.Files{"argocd.yaml": bareRepoServer})
}

func documents[T any](t *testing.T, manifests string) (all []T) {
	t.Helper()
	for decoder := yaml.NewDecoder(strings.NewReader(manifests)); ; {
		var document T
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return all
		}
		check(t, err)
		all = append(all, document)
	}
}

func findPodSpec(t *testing.T, manifests, workload string) podSpec {
	t.Helper()
	type object struct {
		Kind     string
		Metadata struct{ Name string }
		Spec     yaml.Node
	}
	for _, found := range documents[object](t, manifests) {
		if found.Metadata.Name == workload && slices.Contains([]string{"Deployment", "StatefulSet"}, found.Kind) {
			var spec struct{ Template struct{ Spec podSpec } }
			check(t, found.Spec.Decode(&spec))
			return spec.Template.Spec
		}
	}
	t.Fatalf("there is no workload %s", workload)
	return podSpec{}
}
