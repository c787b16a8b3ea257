// Package standin is the git that kustomize's cloner runs during a build: this
// same binary, linked under that name. It clones nothing. It leaves a note in the
// cloner's folder that says which repository and ref the folder is for.
//
// The cloner starts it five times for each remote entry, so it acts in init and
// imports only packages that start before the rest of the program. That takes it
// about 1 ms, against 8 ms from main.
package standin

import (
	"os"
	"syscall"
)

// The variables that a build sets for it.
const (
	// DirVariable is the private folder that holds the link, and below it the cloner's folders.
	DirVariable = "KREMOTE_STANDIN_DIR"
	// ParentVariable is the process id of the build.
	ParentVariable = "KREMOTE_STANDIN_PARENT"
	// GitVariable is the real git, which helm and plugins get.
	GitVariable = "KREMOTE_STANDIN_GIT"
)

// NoteFile holds the repository, a NUL and the ref, and then another NUL if submodules were asked for.
// It holds no credential, since kustomize is never shown an entry that has one.
const NoteFile = ".git"

func init() {
	if name := os.Args[0]; os.Getenv(DirVariable) != "" && (name == "git" || name == os.Getenv(DirVariable)+"/bin/git") {
		os.Exit(run(os.Args[1:]))
	}
}

func run(args []string) int {
	err := error(nil)
	switch {
	case !calledByCloner(args):
		err = syscall.Exec(os.Getenv(GitVariable), append([]string{"git"}, args...), os.Environ())
	case args[0] == "fetch":
		err = appendNote(args[2] + "\x00" + args[3])
	case args[0] == "submodule":
		err = appendNote("\x00")
	}
	if err != nil {
		_, _ = os.Stderr.WriteString("git: " + err.Error() + "\n")
		return 127
	}
	return 0
}

func calledByCloner(args []string) bool {
	parent := 0
	for _, digit := range os.Getenv(ParentVariable) {
		parent = parent*10 + int(digit-'0')
	}
	folder, _ := syscall.Getwd()
	prefix := os.Getenv(DirVariable) + "/kustomize-"
	if parent != os.Getppid() || len(args) == 0 || len(folder) <= len(prefix) || folder[:len(prefix)] != prefix {
		return false
	}
	return len(args) == map[string]int{"init": 1, "remote": 4, "fetch": 4, "checkout": 2, "submodule": 4}[args[0]]
}

func appendNote(text string) error {
	file, err := os.OpenFile(NoteFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if _, err := file.WriteString(text); err != nil {
		return err
	}
	return file.Close()
}
