package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/ballast/ballast/pkg/autoscaler"
)

type clusterMetrics struct {
	load, target, allocatable, requested, used, elastic, policy *prometheus.Desc
}

func (c *Collector) describeCluster() clusterMetrics {
	const unit = ", in cores, bytes or devices."
	return clusterMetrics{
		load:        c.describe("cluster_load_ratio", "Requests over allocatable, on the ready, schedulable nodes.", "resource"),
		target:      c.describe("cluster_load_target_ratio", "The load that the autoscaler holds.", "resource"),
		allocatable: c.describe("cluster_allocatable", "What the ready, schedulable nodes offer"+unit, "resource"),
		requested:   c.describe("cluster_requested", "What the pods on those nodes request"+unit, "resource"),
		used:        c.describe("cluster_used", "What all nodes really use according to the metrics API"+unit, "resource"),
		elastic:     c.describe("cluster_elastic", "What trainers above their jobs' minimums request"+unit, "resource"),
		policy:      c.describe("cluster_policy_info", "The policy that shares spare room.", "policy"),
	}
}

func (m *clusterMetrics) collect(out scrape, view *autoscaler.View) {
	out.gauge(m.policy, 1, view.Settings.Policy)
	for _, r := range view.Resources {
		name := string(r.Name)
		out.gauge(m.load, r.Load(), name)
		out.gauge(m.target, r.Target, name)
		out.gauge(m.allocatable, r.Allocatable, name)
		out.gauge(m.requested, r.Requested, name)
		out.gauge(m.elastic, r.Elastic, name)
		if r.Used != nil {
			out.gauge(m.used, *r.Used, name)
		}
	}
}
