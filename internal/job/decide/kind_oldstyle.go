package decide

import v1 "github.com/ballast/ballast/pkg/apis/paddlepaddle/v1"

// oldStyle is the kind of a job for the images of paddle-on-k8s-operator. Its pods have
// no agent, and find each other by listing pods or through the master's etcd.
type oldStyle struct{ independent }

func (k oldStyle) traits() traits {
	t := traits{allOrNothing: !k.spec.FaultTolerant, whyNotElastic: k.whyNotElastic()}
	if k.spec.Framework.Type == v1.TypeLocal {
		t.whyNotElastic = "A local job has one trainer."
	}
	return t
}
