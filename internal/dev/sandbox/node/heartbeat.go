package node

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// heartbeat keeps a node alive. The first beat comes at a random moment, which
// spreads the writes of many nodes evenly.
func (f *Fleet) heartbeat(ctx context.Context, name string) {
	var lease *coordinationv1.Lease
	delay := rand.N(f.cfg.Heartbeat)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		}
		delay = f.cfg.Heartbeat
		node, err := f.nodes.Get(name)
		if err != nil {
			continue
		}
		lease, err = f.renew(ctx, node, lease)
		if err == nil {
			err = f.revive(ctx, node)
		}
		if err != nil && ctx.Err() == nil {
			f.cfg.Log.Warn("heartbeat failed", "node", name, "err", err)
			delay = min(delay, time.Second)
		}
	}
}

// renew returns the lease for the next call, or nil if it must be read afresh.
func (f *Fleet) renew(ctx context.Context, node *corev1.Node, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	leases := f.cfg.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	var err error
	if lease == nil {
		lease, err = leases.Get(ctx, node.Name, metav1.GetOptions{})
	}
	if apierrors.IsNotFound(err) {
		lease, err = leases.Create(ctx, &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: node.Name, OwnerReferences: []metav1.OwnerReference{
				{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID},
			}},
			Spec: coordinationv1.LeaseSpec{HolderIdentity: &node.Name, RenewTime: new(metav1.NowMicro())},
		}, metav1.CreateOptions{})
	} else if err == nil {
		// One empty entry turns off field tracking, which is costly for the API server.
		lease.ManagedFields = []metav1.ManagedFieldsEntry{{}}
		lease.Spec.RenewTime = new(metav1.NowMicro())
		lease, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	if err != nil {
		return nil, err
	}
	return lease, nil
}

// revive makes a node Ready again that was silent for too long.
func (f *Fleet) revive(ctx context.Context, node *corev1.Node) error {
	// Only the controller manager's verdict of Unknown is overturned, so a
	// condition that a test wrote stands.
	lost := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionUnknown
	})
	if !lost {
		return nil
	}
	node = node.DeepCopy()
	node.Status.Conditions = healthy()
	_, err := f.cfg.Client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	return err
}
