package compat

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestPythonAPI(t *testing.T) {
	againstEachRelease(t, func(t *testing.T, release, today version) {
		t.Run("package", func(t *testing.T) {
			assertKept(t, pythonAPI(t, release.path("sdk", "python")), pythonAPI(t, today.path("sdk", "python")))
		})
		t.Run("in a pod", func(t *testing.T) {
			installed := func(v version) string {
				folder := t.TempDir()
				output(t, v.command("ballast-agent", "install", folder))
				return filepath.Join(folder, "python")
			}
			assertKept(t, pythonAPI(t, installed(release)), pythonAPI(t, installed(today)))
		})
	})
}

// pythonAPI describes the module ballast in a folder. -S hides every installed
// package, since importing the module must need none.
func pythonAPI(t *testing.T, folder string) surface {
	cmd := exec.Command("python3", "-S", "-B", "testdata/signatures.py")
	cmd.Env = append(os.Environ(), "PYTHONPATH="+folder)
	return decode[surface](t, []byte(output(t, cmd)))
}
