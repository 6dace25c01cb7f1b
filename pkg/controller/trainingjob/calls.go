package trainingjob

import "golang.org/x/sync/errgroup"

// maxConcurrentCalls bounds the calls to the API server that one job has under way.
const maxConcurrentCalls = 32

// callForEach calls a function for each item, several at once, and returns each call's error.
func callForEach[T any](items []T, call func(T) error) []error {
	errs := make([]error, len(items))
	var calls errgroup.Group
	calls.SetLimit(maxConcurrentCalls)
	for i, item := range items {
		calls.Go(func() error {
			errs[i] = call(item)
			return nil
		})
	}
	_ = calls.Wait() // The errors are in errs.
	return errs
}
