package container

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

const (
	// entryName is the program name that tells the second copy of this program what it is for.
	entryName = "ballast-sandbox-container"
	// These are the descriptors of the two extra files that Start passes.
	specFD    = 3
	failureFD = 4
)

// Initialisation runs on the first thread, the only one with Pdeathsig set, so
// the command inherits it.
func init() {
	if len(os.Args) != 1 || os.Args[0] != entryName {
		return
	}
	syscall.CloseOnExec(specFD)
	syscall.CloseOnExec(failureFD)
	err := enter()
	_, _ = fmt.Fprint(os.NewFile(failureFD, "failure"), err)
	os.Exit(1)
}

// enter sets up the namespaces and becomes the command. It returns only on failure.
func enter() error {
	var spec Spec
	if err := json.NewDecoder(os.NewFile(specFD, "spec")).Decode(&spec); err != nil {
		return err
	}
	if err := buildRoot(spec); err != nil {
		return err
	}
	if err := syscall.Sethostname([]byte(spec.Hostname)); err != nil {
		return fmt.Errorf("setting the host name: %w", err)
	}
	if err := os.Chdir(spec.Dir); err != nil {
		return err
	}
	for _, entry := range spec.Env {
		if path, ok := strings.CutPrefix(entry, "PATH="); ok {
			if err := os.Setenv("PATH", path); err != nil {
				return err
			}
		}
	}
	program, err := exec.LookPath(spec.Argv[0])
	if err != nil {
		return err
	}
	return fmt.Errorf("exec %s: %w", program, syscall.Exec(program, spec.Argv, spec.Env))
}
