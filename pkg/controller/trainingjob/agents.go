package trainingjob

import (
	"iter"

	"github.com/ballast/ballast/internal/agent/protocol"
	"github.com/ballast/ballast/internal/job/podspec"
	v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"
)

// addressAgents lists the agents to follow, and what to tell them.
func (p *pass) addressAgents() {
	if p.spec == nil || !p.spec.HasAgent() {
		return
	}
	generation := protocol.Generation{Job: string(p.job.UID), Number: p.generationNumber(), Restarts: p.status.Failed, Final: p.finished()}
	isMember := map[string]bool{}
	if generation.Final {
		generation.Number++
	} else {
		for _, member := range p.members() {
			isMember[string(member.UID)] = true
			generation.Members = append(generation.Members, protocol.Member{UID: string(member.UID), IP: member.IP, Port: member.Port})
		}
	}
	for _, pod := range p.all {
		if !pod.trains() || pod.Status.PodIP == "" || !pod.running() || !p.mayRun(pod) {
			continue
		}
		p.agents = append(p.agents, protocol.Endpoint{UID: pod.UID, IP: pod.Status.PodIP, Port: podspec.AgentPort(pod.Pod)})
		contact := p.contacts[pod.UID]
		if contact.Answers() {
			generation.Gated = generation.Gated || contact.Report.Gated
			// Progress is read at this pace, since it wakes nobody.
			p.due(p.now.Add(protocol.HoldTime))
		}
		mayWrite := contact.Problem == "" && (contact.Report == nil || contact.Report.State.Busy())
		if p.collective() && mayWrite && !isMember[string(pod.UID)] {
			generation.Leavers = append(generation.Leavers, protocol.Member{UID: string(pod.UID), IP: pod.Status.PodIP})
		}
	}
	p.generation = generation
}

// training yields the progress of each active pod whose workers train now.
func (p *pass) training() iter.Seq2[*pod, *protocol.Progress] {
	return func(yield func(*pod, *protocol.Progress) bool) {
		for _, pod := range p.active(v1.RoleTrainer, v1.RoleMaster) {
			contact := p.contacts[pod.UID]
			if !contact.Answers() || contact.Report.State != protocol.Running || contact.Report.Progress == nil {
				continue
			}
			if (!p.collective() || contact.Report.Generation == p.generationNumber()) && !yield(pod, contact.Report.Progress) {
				return
			}
		}
	}
}
