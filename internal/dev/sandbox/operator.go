package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ballast/ballast/internal/dev/sandbox/child"
)

// Operator is a ballast that runs against a sandbox.
type Operator struct {
	*child.Process
	// Bin is the folder of Ballast's commands.
	Bin string
}

// StartOperator runs the ballast that is beside this program, with its log in the
// sandbox's directory, and returns once TrainingJobs can be submitted.
func (s *Sandbox) StartOperator(ctx context.Context, flags ...string) (*Operator, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	const image = "ballast:sandbox"
	bin := filepath.Dir(self)
	if err := s.SetImage(image, Image{Path: bin}); err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(s.Dir, "ballast.log"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	cmd := exec.Command(filepath.Join(bin, "ballast"), append([]string{
		"-kubeconfig", s.Kubeconfig(), "-agent-image", image, "-metrics-bind-address=0", "-health-probe-bind-address=0",
	}, flags...)...)
	cmd.Stdout, cmd.Stderr = log, log
	process, err := child.Start(cmd)
	if err != nil {
		return nil, fmt.Errorf("starting the operator: %w", err)
	}
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		select {
		case <-process.Done():
			output, _ := os.ReadFile(log.Name())
			return false, fmt.Errorf("it has exited:\n%s", output)
		default:
			return s.Client.Discovery().RESTClient().Get().AbsPath("/apis/paddlepaddle.org/v1/trainingjobs").Do(ctx).Error() == nil, nil
		}
	})
	if err != nil {
		process.Kill()
		return nil, fmt.Errorf("starting the operator: %w", err)
	}
	return &Operator{Process: process, Bin: bin}, nil
}
