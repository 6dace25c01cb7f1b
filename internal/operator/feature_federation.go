package operator

import (
	"context"
	"errors"
	"flag"
	"fmt"

	"github.com/ballast/ballast/internal/feature/federation"
)

// federationFeature pairs jobs with those of other organisations.
type federationFeature struct {
	peers   *federation.Config
	address string
}

func (f *federationFeature) addFlags(flags *flag.FlagSet) {
	define(flags, &f.peers, "federation-peers", "",
		"`path` of a file that names the organisations with which jobs may be federated", optional(federation.ReadConfig))
	define(flags, &f.address, "federation-bind-address", ":8443",
		"`address` at which peers are answered, if there are any", bindAddress)
}

func (f *federationFeature) setUp(ctx context.Context, a *assembly) error {
	if f.peers != nil && f.address == noAddress {
		return errors.New("-federation-peers needs a -federation-bind-address")
	}
	advisor, err := federation.Setup(ctx, a.manager, f.peers, f.address)
	if err != nil {
		return fmt.Errorf("setting up federation: %w", err)
	}
	a.extendController(advisor)
	return nil
}
