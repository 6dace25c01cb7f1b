package trace

import (
	"io"
	"maps"
	"slices"
)

// Speeds lists a model's work a second on 1, 2, 3... GPUs.
type Speeds []float64

// At returns the speed on so many GPUs. Past the end, more GPUs add nothing.
func (s Speeds) At(gpus int) float64 { return s[min(gpus, len(s))-1] }

// Job is a training job whose trainers have one GPU each.
type Job struct {
	Name string
	// Submit is in seconds from the start of the trace.
	Submit, Work float64
	Speeds       Speeds
	// Requested is the size that the job would have if it were not elastic.
	Min, Max, Requested int
}

// The range of an amount of work, or of work a second.
const leastWork, mostWork = 1e-9, 1e21

// ReadThroughput returns the speeds of each model. It fills in the counts of
// GPUs that the file leaves out by straight lines.
func ReadThroughput(in io.Reader) (map[string]Speeds, error) {
	measured := map[string]map[int]float64{}
	err := table{required: []string{"model", "gpus", "work_per_second"}, maxRows: maxSpeeds}.read(in, func(r *row) {
		model, gpus := r.text("model"), int(r.whole("gpus", 1, MaxGPUs))
		if measured[model] == nil {
			measured[model] = map[int]float64{}
		}
		if len(measured) > maxModels {
			r.refuse("model", "the file is over the limit of %d models", maxModels)
		}
		if _, twice := measured[model][gpus]; twice {
			r.refuse("gpus", "%q already has a speed for %d", model, gpus)
		}
		measured[model][gpus] = r.number("work_per_second", leastWork, mostWork)
	})
	if err != nil {
		return nil, err
	}
	models := map[string]Speeds{}
	for model, at := range measured {
		var speeds Speeds
		for _, to := range slices.Sorted(maps.Keys(at)) {
			from := len(speeds)
			for n := from + 1; n < to; n++ {
				speeds = append(speeds, at[from]+(at[to]-at[from])*float64(n-from)/float64(to-from))
			}
			speeds = append(speeds, at[to])
		}
		models[model] = speeds
	}
	return models, nil
}

// ReadWorkload returns the jobs in the order of the file.
func ReadWorkload(in io.Reader, models map[string]Speeds) ([]Job, error) {
	var jobs []Job
	lines := map[string]int{}
	err := table{
		required: []string{"name", "submit_seconds", "model", "work"},
		optional: []string{"requested_gpus", "min_gpus", "max_gpus"},
		maxRows:  MaxJobs,
	}.read(in, func(r *row) {
		j := Job{Name: r.text("name"), Submit: r.number("submit_seconds", 0, MaxSeconds), Speeds: models[r.text("model")]}
		if line, twice := lines[j.Name]; twice {
			r.refuse("name", "%q is also the name of the job on line %d", j.Name, line)
		}
		if j.Speeds == nil {
			r.refuse("model", "the throughput file has no model %q", r.cell("model"))
			return
		}
		j.Min = r.gpus("min_gpus", 1)
		j.Max, j.Requested = r.gpus("max_gpus", max(j.Min, len(j.Speeds))), r.gpus("requested_gpus", j.Min)
		if j.Max < j.Min {
			r.refuse("max_gpus", "%d is below the minimum of %d", j.Max, j.Min)
		}
		if j.Work = r.number("work", leastWork, mostWork); j.Work/j.Speeds.At(j.Min) > MaxSeconds {
			r.refuse("work", "the job would take over ten years at its minimum: is this the unit of work_per_second?")
		}
		lines[j.Name], jobs = r.line(), append(jobs, j)
	})
	if err != nil {
		return nil, err
	}
	return jobs, nil
}
