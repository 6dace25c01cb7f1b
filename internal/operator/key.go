package operator

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// seedKey is the entry of the Secret that holds the Ed25519 seed.
const seedKey = "seed"

// loadKey returns the key that signs generations, and makes it on first use.
// Running pods trust only this key, so it must outlive the operator.
func loadKey(ctx context.Context, config *rest.Config, name types.NamespacedName) (ed25519.PrivateKey, error) {
	client, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	secrets := client.Secrets(name.Namespace)
	secret, err := secrets.Get(ctx, name.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		seed := make([]byte, ed25519.SeedSize)
		_, _ = rand.Read(seed) // It never fails.
		fresh := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: name.Name},
			Immutable:  new(true),
			Data:       map[string][]byte{seedKey: seed},
		}
		secret, err = secrets.Create(ctx, fresh, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			// Another replica was first.
			secret, err = secrets.Get(ctx, name.Name, metav1.GetOptions{})
		}
	}
	if err != nil {
		return nil, fmt.Errorf("loading the key of -key-secret %s: %w", name, err)
	}
	if len(secret.Data[seedKey]) != ed25519.SeedSize {
		return nil, fmt.Errorf("-key-secret %s: its key %q must hold %d bytes", name, seedKey, ed25519.SeedSize)
	}
	return ed25519.NewKeyFromSeed(secret.Data[seedKey]), nil
}
