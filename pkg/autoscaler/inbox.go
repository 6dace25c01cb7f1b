package autoscaler

import (
	"sync"

	"github.com/ballast/ballast/internal/autoscale/batch"
)

// inbox carries news from any goroutine to the loop, which alone touches the state.
// Posting never blocks. The loop empties the inbox as news comes, on a standby too.
type inbox struct {
	// ready holds a signal while there is news that the loop has not looked at.
	ready chan struct{}

	mu      sync.Mutex
	updates []update
	// cluster is the urgency of the ledger's changes since the latest pass began.
	cluster batch.Urgency
}

// update changes the state, and returns how soon that calls for a pass.
type update func(*state) batch.Urgency

func newInbox() *inbox { return &inbox{ready: make(chan struct{}, 1)} }

func (in *inbox) post(u update) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.updates = append(in.updates, u)
	in.signal()
}

// clusterChanged asks for a pass on behalf of the ledger, which holds the change
// itself. Of the thousands of changes that may come between two passes, only those
// that raise the urgency wake the loop.
func (in *inbox) clusterChanged(urgent bool) {
	urgency := batch.Routine
	if urgent {
		urgency = batch.Urgent
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if urgency > in.cluster {
		in.cluster = urgency
		in.signal()
	}
}

func (in *inbox) signal() {
	select {
	case in.ready <- struct{}{}:
	default:
	}
}

// deliver applies the updates in the order in which they were posted. It returns how
// soon they, or the ledger's changes, call for a pass.
func (in *inbox) deliver(s *state) batch.Urgency {
	in.mu.Lock()
	updates := in.updates
	in.updates = nil
	urgency := in.cluster
	in.mu.Unlock()

	for _, apply := range updates {
		urgency = max(urgency, apply(s))
	}
	return urgency
}

// beginPass forgets the ledger's changes so far, since the pass will see them all.
func (in *inbox) beginPass() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.cluster = batch.None
}
