// Package autoscaler holds a cluster's load at a target by granting trainers to
// TrainingJobs. It writes neither jobs nor pods: the controller carries out its
// grants, and reports back how each job stands.
//
// Watches and reports post their news to an inbox. One goroutine, the loop, applies
// that news to the state and then makes a pass, whose numbered steps are in pass.go.
// Every replica keeps its state current, but only the leader makes passes.
package autoscaler
