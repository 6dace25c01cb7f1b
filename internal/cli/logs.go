package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// maxLogLine is where a longer line is broken.
const maxLogLine = 64 << 10

// logReader prints the logs of a job's pods, a whole line at a time.
type logReader struct {
	*connection
	cmd      *cobra.Command
	job      *v1.TrainingJob
	selector string
	// tail is nil for whole logs.
	tail *int64
	json bool

	// mu keeps the lines of several logs apart, and guards printed, which counts them.
	mu      sync.Mutex
	printed int
}

var (
	// errOutput marks a failure to print, after which reading on has no use.
	errOutput = errors.New("writing the output")
	// errBroken marks a log that was open when it failed.
	errBroken = errors.New("the connection broke")
)

func newLogs(kube *genericclioptions.ConfigFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "logs JOB", Short: "Print the output of all of a job's trainers"}
	follow := cmd.Flags().BoolP("follow", "f", false, "keep printing, through resizes and restarts, until the job ends")
	tail := cmd.Flags().Int64("tail", -1, "start with so many `lines` of each pod; -1 is all")
	roles := []string{"all"}
	for _, role := range v1.Roles() {
		roles = append(roles, string(role))
	}
	role := choiceFlag(cmd, "role", "", string(v1.RoleTrainer), "whose output to print", roles...)
	format := choiceFlag(cmd, "output", "o", "", "print an object for each line", "json")

	return jobCommand(kube, cmd, func(cmd *cobra.Command, c *connection, job *v1.TrainingJob) error {
		r := &logReader{connection: c, cmd: cmd, job: job, selector: podSelector(job), json: format.value != ""}
		if role.value != "all" {
			r.selector += "," + v1.LabelRole + "=" + role.value
		}
		if *tail >= 0 {
			r.tail = tail
		}
		pods, err := c.pods(cmd.Context(), r.selector)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return hasLog(&pod) }) {
			r.tell("No pod has a log. Job %s is %s: %s", job.Name, phaseOf(job), reasonOf(job))
		}
		if *follow {
			return r.follow(cmd.Context(), pods)
		}
		return r.printOnce(cmd.Context(), pods)
	})
}

func hasLog(pod *corev1.Pod) bool {
	status := mainStatus(pod)
	return status.State.Running != nil || status.State.Terminated != nil || status.LastTerminationState.Terminated != nil
}

// printOnce prints the logs one after another. It goes on past one that cannot be
// read, such as that of a dead node.
func (r *logReader) printOnce(ctx context.Context, pods []corev1.Pod) error {
	failed := 0
	for i := range pods {
		if !hasLog(&pods[i]) {
			continue
		}
		err := r.print(ctx, &pods[i], corev1.PodLogOptions{TailLines: r.tail})
		switch {
		case fatal(err) || ctx.Err() != nil:
			return err
		case err != nil && !apierrors.IsNotFound(err):
			failed++
			r.tell("Cannot read the log of %s: %v", pods[i].Name, err)
		}
	}
	if failed > 0 {
		return fmt.Errorf("%s could not be read", counted(failed, "log"))
	}
	return nil
}

// fatal reports whether an error would also befall every other log.
func fatal(err error) bool { return errors.Is(err, errOutput) || apierrors.IsForbidden(err) }

// print prints the log of a pod's main container.
func (r *logReader) print(ctx context.Context, pod *corev1.Pod, options corev1.PodLogOptions) error {
	slot, _, _ := podspec.Identify(pod)
	options.Container = string(slot.Role)
	stream, err := r.core.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &options).Stream(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	lines := bufio.NewReaderSize(stream, maxLogLine)
	for {
		line, _, err := lines.ReadLine()
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return fmt.Errorf("%w: %w", errBroken, err)
		}
		if err := r.printLine(pod.Name, slot, string(line)); err != nil {
			return fmt.Errorf("%w: %w", errOutput, err)
		}
	}
}

func (r *logReader) printLine(pod string, slot podspec.Slot, line string) (err error) {
	var text []byte
	if r.json {
		text, err = encodeJSON(fields{"pod": pod, "role": slot.Role, "index": slot.Index, "text": line}, "")
		if err != nil {
			return err
		}
	} else {
		text = fmt.Appendf(nil, "[%s] %s\n", sanitize(slot.String()), sanitize(lastDrawn(line)))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.printed++
	_, err = r.cmd.OutOrStdout().Write(text)
	return err
}

// tell writes a remark of the plugin's own, apart from the logs.
func (r *logReader) tell(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cmd.PrintErrln(sanitize(flatten.Replace(fmt.Sprintf(format, args...))))
}
