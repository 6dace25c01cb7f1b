package ledger

import (
	"cmp"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// name is a resource's name, held once however many pods request it.
type name = unique.Handle[corev1.ResourceName]

// portPrefix starts the name of a host port, which is counted as a resource of
// which every node has one. No real resource has a space in its name.
const portPrefix = "port "

// Sums of amounts up to these cannot overflow in any real cluster.
const (
	maxAmount = 1 << 50
	maxQuota  = 1 << 62
)

var (
	podSlots = unique.Make(corev1.ResourcePods)
	cpu      = unique.Make(corev1.ResourceCPU)
)

type amount struct {
	name  name
	value int64
}

// amounts is a short list without zeros: CPU in thousandths, all else in units.
type amounts []amount

func amountsOf(list corev1.ResourceList) amounts {
	var as amounts
	for resource, quantity := range list {
		if value := count(resource, quantity, maxAmount); value > 0 {
			as = append(as, amount{unique.Make(resource), value})
		}
	}
	slices.SortFunc(as, func(a, b amount) int { return cmp.Compare(a.name.Value(), b.name.Value()) })
	return as
}

func count(of corev1.ResourceName, q resource.Quantity, most int64) int64 {
	switch {
	case q.AsApproximateFloat64()*Scale(of) > float64(most):
		return most
	case of == corev1.ResourceCPU:
		return q.MilliValue()
	}
	return q.Value()
}

// Scale is how many of the amounts in a snapshot make one unit of the resource.
func Scale(of corev1.ResourceName) float64 {
	if of == corev1.ResourceCPU {
		return 1000
	}
	return 1
}

func (as amounts) get(n name) int64 {
	for _, a := range as {
		if a.name == n {
			return a.value
		}
	}
	return 0
}

func (as *amounts) add(other amounts, times int64) {
	for _, a := range other {
		i := slices.IndexFunc(*as, func(b amount) bool { return b.name == a.name })
		if i < 0 {
			i, *as = len(*as), append(*as, amount{name: a.name})
		}
		if (*as)[i].value += times * a.value; (*as)[i].value == 0 {
			*as = slices.Delete(*as, i, i+1)
		}
	}
}

func isPort(n name) bool { return strings.HasPrefix(string(n.Value()), portPrefix) }

// isDevice reports whether a resource is an extended one, such as a GPU.
func isDevice(n name) bool { return !isPort(n) && strings.Contains(string(n.Value()), "/") }
