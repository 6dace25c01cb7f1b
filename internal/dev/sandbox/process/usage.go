package process

import (
	"time"

	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// UsageWindow is the time over which CPU use is averaged.
const UsageWindow = 2 * time.Second

// Linux reports CPU time to programs in hundredths of a second.
const tick = 10 * time.Millisecond

// usage is a container's latest sample: the CPU time that it had used by a moment.
type usage struct {
	at  time.Time
	cpu time.Duration
	// rate is nil until there are two samples.
	rate corev1.ResourceList
}

// PodUsage is what a pod's running containers use, by container name.
type PodUsage struct {
	Pod        *corev1.Pod
	At         time.Time
	Containers map[string]corev1.ResourceList
}

// Usage returns the latest measurement of each pod that has one.
func (r *Runtime) Usage() []PodUsage {
	var all []PodUsage
	for _, w := range r.allWorkers() {
		w.mu.Lock()
		u := PodUsage{Pod: w.latest, Containers: map[string]corev1.ResourceList{}}
		for _, t := range w.tasks {
			if t.process != nil && t.usage.rate != nil {
				u.At = t.usage.at
				u.Containers[t.Spec.Name] = t.usage.rate.DeepCopy()
			}
		}
		w.mu.Unlock()
		if len(u.Containers) > 0 {
			all = append(all, u)
		}
	}
	return all
}

func (r *Runtime) measureUsage() {
	for sleep(r.ctx, UsageWindow) {
		workers := r.allWorkers()
		if len(workers) == 0 {
			continue
		}
		tree := readProcessTree()
		now := time.Now()
		for _, w := range workers {
			w.mu.Lock()
			for _, t := range w.tasks {
				if t.process != nil {
					cpu, memory := tree.total(t.process.Pid())
					t.usage = t.usage.next(now, cpu, memory)
				}
			}
			w.mu.Unlock()
		}
	}
}

func (u usage) next(now time.Time, cpu time.Duration, memory int64) usage {
	next := usage{at: now, cpu: cpu}
	if !u.at.IsZero() {
		next.rate = corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewMilliQuantity(int64(1000*max(0, cpu-u.cpu)/now.Sub(u.at)), resource.DecimalSI),
			corev1.ResourceMemory: *resource.NewQuantity(memory, resource.BinarySI),
		}
	}
	return next
}

type processTree struct {
	stats    map[int]procfs.ProcStat
	children map[int][]int
}

func readProcessTree() processTree {
	tree := processTree{stats: map[int]procfs.ProcStat{}, children: map[int][]int{}}
	processes, _ := procfs.AllProcs()
	for _, p := range processes {
		if stat, err := p.Stat(); err == nil {
			tree.stats[p.PID] = stat
			tree.children[stat.PPID] = append(tree.children[stat.PPID], p.PID)
		}
	}
	return tree
}

// total covers a whole container, because its first process adopts all orphans.
func (t processTree) total(pid int) (cpu time.Duration, memory int64) {
	stat := t.stats[pid]
	cpu = time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
	memory = int64(stat.ResidentMemory())
	for _, child := range t.children[pid] {
		childCPU, childMemory := t.total(child)
		cpu += childCPU
		memory += childMemory
	}
	return cpu, memory
}
