package argocd_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/kustomize-remote/kremote/internal/testkit"
	"github.com/kustomize-remote/kremote/internal/testkit/forge"
)

const (
	repoServer = "argocd-repo-server"
	sidecar    = "kremote"
)

// pod runs the containers of a real pod spec with bubblewrap: their own arguments, variables and mounts,
// as user 999 on a read-only root with no home. Our image is the binary alone; any other is this machine's /usr.
type pod struct {
	*Machine
	t    *testing.T
	spec podSpec
}

func newPod(t *testing.T, spec podSpec) *pod {
	t.Helper()
	Need(t, "bwrap")
	p := &pod{Machine: NewMachine(t), t: t, spec: spec}
	p.Write(forge.Files{"passwd": "argocd:x:999:999::/home/argocd:/bin/sh\n", "roots.pem": "", "argocd": forge.Executable(askPass)})
	for _, c := range spec.InitContainers {
		if c.Image == sidecar {
			p.Exec(p.command(c.Name, nil, append([]string{"kremote"}, c.Args...)...)).OK()
		}
	}
	return p
}

// askPass answers for any host, as Argo CD's does, for as long as the build's nonce is known.
const askPass = `#!/bin/sh
case $1 in Username*) field=1 ;; *) field=2 ;; esac
exec cut -d: -f$field "/dev/shm/$ARGOCD_GIT_ASKPASS_NONCE"
`

func (p *pod) volume(name string) string {
	dir := filepath.Join(p.Dir, name)
	check(p.t, os.MkdirAll(dir, 0o777))
	return dir
}

func (p *pod) put(volume string, files forge.Files) { check(p.t, files.WriteBelow(p.volume(volume))) }

// trust makes a forge's authority one that every image knows, as a public one is.
func (p *pod) trust(f *forge.Forge) { p.Write(forge.Files{"roots.pem": readFile(p.t, f.CAFile)}) }

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

func (p *pod) container(name string) container {
	all := slices.Concat(p.spec.InitContainers, p.spec.Containers)
	return all[slices.IndexFunc(all, func(c container) bool { return c.Name == name })]
}

func (p *pod) command(name string, env []string, argv ...string) *exec.Cmd {
	return p.commandIn(name, "/", env, argv...)
}

func (p *pod) commandIn(name, dir string, env []string, argv ...string) *exec.Cmd {
	c := p.container(name)
	args := strings.Fields("--die-with-parent --new-session --unshare-user --uid 999 --gid 999 --proc /proc --dev /dev --ro-bind /lib /lib --ro-bind-try /lib64 /lib64")
	if c.Image == sidecar {
		args = append(args, "--ro-bind", p.Path(Kremote), "/usr/local/bin/kremote")
	} else {
		args = append(args, "--ro-bind", "/usr", "/usr", "--ro-bind", "/bin", "/bin", "--tmpfs", "/usr/local/bin", "--bind", p.volume("shm"), "/dev/shm",
			"--ro-bind", filepath.Join(p.Dir, "passwd"), "/etc/passwd", "--ro-bind", filepath.Join(p.Dir, "argocd"), "/usr/local/bin/argocd",
			"--ro-bind", p.Path(Stock), "/usr/local/bin/kustomize")
	}
	args = append(args, "--ro-bind", filepath.Join(p.Dir, "roots.pem"), "/etc/ssl/certs/ca-certificates.crt")
	for _, m := range c.Mounts {
		args = append(args, map[bool]string{false: "--bind", true: "--ro-bind"}[m.ReadOnly], filepath.Join(p.volume(m.Name), m.SubPath), m.Path)
	}
	cmd := p.Command(Need(p.t, "bwrap"), slices.Concat(args, []string{"--remount-ro", "/", "--chdir", dir, "--"}, argv)...)
	cmd.Env = append(CleanEnv("/home/argocd"), "PATH=/usr/local/bin:/usr/bin:/bin")
	for _, variable := range c.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	cmd.Env = append(cmd.Env, env...)
	return cmd
}

// serve starts the daemon's container, with its ports on loopback, and runs its probes.
func (p *pod) serve(env ...string) *Daemon {
	p.t.Helper()
	c := p.container(sidecar)
	argv := append([]string{"kremote"}, c.Args...)
	for _, port := range c.Ports {
		for _, probe := range []probe{c.Liveness, c.Readiness} {
			if probe.Get.Port == port.Name && !slices.Contains(argv, fmt.Sprint("--health-listen=:", port.Number)) {
				p.t.Errorf("a probe asks the port %d", port.Number)
			}
		}
		for i := range argv {
			argv[i] = strings.Replace(argv[i], fmt.Sprint("=:", port.Number), "=127.0.0.1:0", 1)
		}
	}
	daemon := p.StartDaemonCommand(p.command(sidecar, env, argv...))
	for _, probe := range []probe{c.Liveness, c.Readiness} {
		Equal(p.t, "ok\n", get(p.t, daemon.HealthURL+probe.Get.Path))
	}
	return daemon
}

func get(t *testing.T, url string) string {
	t.Helper()
	response, err := http.Get(url)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	return string(body)
}
